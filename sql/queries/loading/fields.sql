-- The fields of a file in which each line is known to be a row, so that it is read in parallel.
SELECT $texts FROM read_csv(
    $path, columns = {$columns}, delim = $separator, quote = '"', escape = '"', skip = $skip,
    auto_detect = false, header = false, hive_partitioning = false, compression = 'none', buffer_size = $buffer
);
