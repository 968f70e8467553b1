-- One table's rows, from the newest publish, which sorts first.
-- Both lists of files are made while the query is planned, in this order, so the second has what the first chose.
-- DuckDB 1.4 skips the other files unopened only if the column is asked for as `filename = true`.
SELECT $columns
FROM (SELECT min(file) AS file FROM glob($files)) AS _dq_newest
JOIN read_parquet($files, filename = true, hive_partitioning = false) AS _dq_t ON _dq_t.filename = _dq_newest.file;
