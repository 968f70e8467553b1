-- One table's rows, from the newest edition that was in force when the reader's transaction began. As now()
-- stands still within a transaction, all views agree on the edition. Newer editions sort first.
-- DuckDB 1.4 skips the other files unopened only if the column is asked for as `filename = true`.
SELECT $columns
FROM read_parquet($files, filename = true, hive_partitioning = false) AS _dq_t
WHERE filename = (
    SELECT coalesce(
        min(file) FILTER (parse_path(file)[-2]::BIGINT >= $end_of_time - epoch_us(now())),
        max(file)
    )
    FROM glob($files)
);
