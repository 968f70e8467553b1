-- Every record is looked at, so a key that first shows late is a column too. The formats match nothing, as
-- DuckDB would take 1-2-3 for a date and guess the order of 01-02-2024.
CREATE OR REPLACE TEMP TABLE _dq_records AS
FROM read_json(
    $path, sample_size = -1, field_appearance_threshold = 0, map_inference_threshold = -1,
    dateformat = 'no date %Y', timestampformat = 'no time %Y', hive_partitioning = false $columns
);
