WITH _dq_days AS (
    SELECT day, count(state) AS n, count(*) FILTER (state = 'confirmed') AS confirmed, count(*) FILTER (state = 'cleared') AS cleared
    FROM (FROM ($states) UNION ALL SELECT NULL, NULL, NULL)
    GROUP BY day
)
SELECT day, sum(n) OVER () - sum(confirmed + cleared) OVER so_far, sum(confirmed) OVER so_far, sum(cleared) OVER so_far
FROM _dq_days
WINDOW so_far AS (ORDER BY day NULLS FIRST)
ORDER BY day NULLS FIRST;
