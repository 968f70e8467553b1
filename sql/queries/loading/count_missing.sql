SELECT $cell, count(*) FROM temp._dq_cells WHERE $cell IN ($missing) GROUP BY ALL ORDER BY ALL;
