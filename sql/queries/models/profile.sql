-- The training sample's spread over the bins that drift is measured on. A NULL bin holds the missing values.
WITH _dq_profile AS (FROM $profile),
_dq_bins AS (FROM _dq_profile_bins('_dq_profile', '_dq_profile', $is_category))
SELECT
    ($features)[_dq_feature + 1] AS feature,
    _dq_label AS bin,
    _dq_before AS n,
    _dq_before::DOUBLE / _dq_all_before AS share
FROM _dq_stability('_dq_bins')
ORDER BY _dq_feature ASC NULLS LAST, _dq_label IS NULL ASC NULLS LAST, _dq_place ASC NULLS LAST, n DESC NULLS LAST;
