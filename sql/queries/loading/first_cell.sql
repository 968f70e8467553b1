SELECT number, $cell
FROM temp._dq_cells
WHERE CASE WHEN $condition THEN NOT list_contains($missing, $cell) END
LIMIT 1;
