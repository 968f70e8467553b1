WITH _dq_source AS MATERIALIZED ($rows),

-- Old rows that the user has cleared away still happened, so their results stand in for them.
_dq_cleared AS (
    SELECT series, time, value
    FROM $points
    WHERE time >= $since AND missing = 0 AND coalesce(time < (SELECT min(time) FROM _dq_source), true)
)

SELECT _dq_rows.*
FROM (FROM _dq_source UNION ALL FROM _dq_cleared) _dq_rows
LEFT JOIN $watches _dq_watch ON encode(_dq_rows.series) IS NOT DISTINCT FROM encode(_dq_watch.series)
WHERE coalesce(_dq_rows.time >= _dq_watch.since, true)
