-- Every record is looked at, so a key that first shows late is a column too. Only ISO dates are taken for
-- dates, as the others can read two ways.
FROM read_json(
    $path, sample_size = -1, field_appearance_threshold = 0, map_inference_threshold = -1,
    dateformat = '%Y-%m-%d', timestampformat = 'iso', hive_partitioning = false
);
