-- The fast form of a model's table macro: one call a row, whose list is then taken apart.
(tbl) AS TABLE
WITH _dq_called AS (SELECT *, $call AS _dq_o FROM query_table(tbl) AS _dq_t)
SELECT *, $outputs FROM _dq_called;
