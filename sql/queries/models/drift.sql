-- A table's rows are counted by segment, feature and key, and the training profile gives each key its bin.
-- Each segment gets a copy of the profile, whose positions follow those of the segment before it.
(tbl, segment := NULL) AS TABLE
WITH _dq_drifting AS (FROM query_table(tbl)),
_dq_keys AS (
    SELECT
        _dq_exact(_dq_optional_segment(segment)) AS _dq_segment,
        unnest($positions) AS position,
        unnest($numbers) AS number,
        _dq_exact(unnest($levels)) AS level
    FROM $apply('_dq_drifting') AS _dq_t
),
_dq_tallies AS MATERIALIZED (SELECT _dq_segment, position, number, level, count(*) AS n FROM _dq_keys GROUP BY ALL),
-- An empty table has one segment.
_dq_segments AS MATERIALIZED (
    SELECT _dq_segment AS _dq_of, (row_number() OVER () - 1) * len($features) AS _dq_first
    FROM (VALUES (1)) LEFT JOIN _dq_tallies ON true
    GROUP BY _dq_segment
),
_dq_profile AS (SELECT _dq_p.* REPLACE (_dq_first + position AS position) FROM $profile AS _dq_p, _dq_segments),
_dq_counted AS (
    SELECT _dq_first + position AS position, number, level, n
    FROM _dq_tallies JOIN _dq_segments ON _dq_segment IS NOT DISTINCT FROM _dq_of
),
_dq_bins AS MATERIALIZED (FROM _dq_profile_bins('_dq_profile', '_dq_counted', $is_category)),
_dq_shares AS (
    SELECT
        _dq_feature,
        _dq_feature % len($features) AS _dq_position,
        sum(_dq_after)::BIGINT AS n,
        sum(_dq_after) FILTER (_dq_missing) / nullif(sum(_dq_after), 0) AS null_share,
        sum(_dq_before) FILTER (_dq_missing) / sum(_dq_before) AS training_null_share,
        sum(_dq_outside) / nullif(sum(_dq_after), 0) AS unseen_share
    FROM _dq_bins
    GROUP BY _dq_feature
)
SELECT
    unnest(_dq_with_segment(_dq_of, {'feature': ($features)[_dq_position + 1]})),
    n,
    _dq_psi AS psi,
    null_share,
    training_null_share,
    unseen_share,
    _dq_p AS p_value,
    -- A PSI of 0.25 is the customary limit. A clean segment gets a flag on any feature at most once in a hundred.
    coalesce(_dq_psi > 0.25 AND _dq_p < 0.01 / count(*) OVER (PARTITION BY _dq_first), false) AS dq_flag
FROM _dq_shares
JOIN _dq_stability_tests('_dq_bins') USING (_dq_feature)
JOIN _dq_segments ON _dq_first = _dq_feature - _dq_position
ORDER BY _dq_of ASC NULLS LAST, _dq_position ASC NULLS LAST;
