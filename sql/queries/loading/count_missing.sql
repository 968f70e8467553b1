SELECT histogram(CASE WHEN list_contains($missing, COLUMNS($cells)) THEN COLUMNS($cells) END) FROM temp._dq_cells;
