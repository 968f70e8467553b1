FROM temp._dq_cells WHERE fields <> $fields LIMIT 1;
