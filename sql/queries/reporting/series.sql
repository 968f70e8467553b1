-- The latest points of the series that were flagged last: [seconds, value, expected, lower, upper, flag].
WITH _dq_points AS NOT MATERIALIZED (
    SELECT
        $series::VARCHAR AS _dq_series,
        epoch($time::TIMESTAMP) AS _dq_time,
        [_dq_time, $value::DOUBLE, dq_expected, dq_lower, dq_upper, dq_flag::DOUBLE] AS _dq_point,
        dq_flag
    FROM $scored
),
_dq_chosen AS (
    SELECT _dq_series, count(*) AS n, max(_dq_time) FILTER (dq_flag) AS flagged_at
    FROM _dq_points
    GROUP BY _dq_series
    ORDER BY flagged_at DESC NULLS LAST, _dq_series
    LIMIT $most_series
)
SELECT _dq_chosen._dq_series, n, list_reverse(max_by(_dq_point, _dq_time, $most_points))
FROM _dq_chosen JOIN _dq_points ON _dq_chosen._dq_series IS NOT DISTINCT FROM _dq_points._dq_series
GROUP BY _dq_chosen._dq_series, n, flagged_at
ORDER BY flagged_at DESC NULLS LAST, _dq_chosen._dq_series;
