SELECT number, $cell
FROM temp._dq_cells
WHERE CASE WHEN $condition THEN $cell NOT IN ($missing) END
LIMIT 1;
