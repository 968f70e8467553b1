SELECT COLUMNS('^c') FROM temp._dq_cells WHERE number = (SELECT max(number) FROM temp._dq_cells);
