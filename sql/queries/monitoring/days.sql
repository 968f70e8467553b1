-- The fields of `Days`, apart for the rows that have a value and those that have none.
SELECT
    floor(time / 86400000000)::BIGINT AS number,
    coalesce(isfinite(value), false) AS has_value,
    min(time) AS first,
    max(time) AS last,
    count(*) AS rows
FROM ($rows)
GROUP BY number, has_value
ORDER BY number
