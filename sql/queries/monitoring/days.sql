-- The fields of `Days`.
SELECT floor(time / 86400000000)::BIGINT AS number, min(time) AS first, max(time) AS last, count(*) AS rows
FROM ($rows)
GROUP BY number
ORDER BY number
