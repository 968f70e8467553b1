WITH _dq_counted AS (SELECT $x AS _dq_level, count(*) AS _dq_n FROM $rows GROUP BY 1)
SELECT _dq_level AS level, _dq_n AS n
FROM _dq_counted
WHERE _dq_level <> $missing
ORDER BY _dq_n DESC, _dq_level
LIMIT $most;
