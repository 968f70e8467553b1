-- For each unit and each marker: the cells that fit only the first habit, those that fit only the second, and
-- whether any reads two ways.
SELECT
    unit,
    coalesce(sum(n) FILTER (first IS NOT NULL AND b IS NULL), 0),
    coalesce(sum(n) FILTER (second IS NOT NULL AND a IS NULL), 0),
    bool_or(a <> b) IS TRUE,
    CASE WHEN is_marker THEN spelling END AS marker,
    sum(n)
FROM $odd
GROUP BY unit, marker;
