-- A table's rows are counted by feature and key, and the training profile gives each key its bin.
(tbl) AS TABLE
WITH _dq_drifting AS (FROM query_table(tbl)),
_dq_profile AS (FROM $profile),
_dq_keys AS (
    SELECT unnest($positions) AS position, unnest($numbers) AS number, _dq_exact(unnest($levels)) AS level
    FROM $apply('_dq_drifting') AS _dq_t
),
_dq_counted AS (SELECT position, number, level, count(*) AS n FROM _dq_keys GROUP BY ALL),
_dq_bins AS MATERIALIZED (FROM _dq_profile_bins('_dq_profile', '_dq_counted', $is_category)),
_dq_shares AS (
    SELECT
        _dq_feature,
        sum(_dq_after)::BIGINT AS n,
        sum(_dq_after) FILTER (_dq_missing) / nullif(sum(_dq_after), 0) AS null_share,
        sum(_dq_before) FILTER (_dq_missing) / sum(_dq_before) AS training_null_share,
        sum(_dq_outside) / nullif(sum(_dq_after), 0) AS unseen_share
    FROM _dq_bins
    GROUP BY _dq_feature
)
SELECT
    ($features)[_dq_feature + 1] AS feature,
    n,
    _dq_psi AS psi,
    null_share,
    training_null_share,
    unseen_share,
    _dq_p AS p_value,
    -- A PSI of 0.25 is the customary limit. A clean table gets a flag on any feature at most once in a hundred.
    coalesce(_dq_psi > 0.25 AND _dq_p < 0.01 / count(*) OVER (), false) AS dq_flag
FROM _dq_shares JOIN _dq_stability_tests('_dq_bins') USING (_dq_feature)
ORDER BY _dq_feature ASC NULLS LAST;
