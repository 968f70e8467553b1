-- Each line is known to be a row of these fields, so the file is read in parallel.
-- With half the usual buffer, the threads take smaller pieces and end closer together.
CREATE OR REPLACE TABLE $target AS
WITH _dq_fields AS (
    SELECT $texts FROM read_csv(
        $path, columns = {$columns}, delim = $separator, quote = '"', escape = '"', skip = $skip,
        auto_detect = false, header = false, hive_partitioning = false, compression = 'none', buffer_size = 16000000
    )
),
_dq_values AS (SELECT *, $values FROM _dq_fields WHERE coalesce($cells) IS NOT NULL)
SELECT $results, $doubts AS _dq_doubt FROM _dq_values;
