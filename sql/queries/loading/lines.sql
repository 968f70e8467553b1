-- A file's lines, unsplit. An empty one is NULL.
FROM read_csv(
    $path, columns = {line: 'VARCHAR'}, delim = chr(1), quote = '', escape = '', skip = $skip,
    auto_detect = false, header = false, hive_partitioning = false, compression = 'none'
);
