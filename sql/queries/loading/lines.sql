-- A file's lines. An empty one is NULL. Any other separator could occur in a line, and be dropped at its end.
-- The buffer is small, as a query for the first lines fills all of it.
FROM read_csv(
    $path, columns = {line: 'VARCHAR'}, delim = chr(10), quote = '', escape = '', skip = $skip,
    auto_detect = false, header = false, hive_partitioning = false, compression = 'none', buffer_size = 4000000
);
