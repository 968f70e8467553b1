-- A row per column that holds a value anywhere, even if none is in its first rows.
WITH _dq_sample AS (
    (SELECT COLUMNS('^c') FROM temp._dq_cells LIMIT $rows)
    UNION ALL
    SELECT any_value(CASE WHEN NOT list_contains([$missing], COLUMNS('^c')) THEN COLUMNS('^c') END) FROM temp._dq_cells
)
SELECT name, $shares
FROM (UNPIVOT _dq_sample ON COLUMNS(*) INTO NAME name VALUE cell)
WHERE cell NOT IN ($missing)
GROUP BY name;
