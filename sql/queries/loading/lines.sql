-- A file's lines. An empty one is NULL. Any other separator could occur in a line, and be dropped at its end.
FROM read_csv(
    $path, columns = {line: 'VARCHAR'}, delim = chr(10), quote = '', escape = '', skip = $skip,
    auto_detect = false, header = false, hive_partitioning = false, compression = 'none'
);
