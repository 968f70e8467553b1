-- Nothing is left to the sniffer. No cell can equal the NULL string, so NULL marks a field that a short row
-- lacks. Padding short rows needs one thread, as cells may hold line breaks.
CREATE OR REPLACE TEMP TABLE _dq_cells AS
WITH _dq_fields AS (
    FROM read_csv(
        $path, columns = {$columns}, delim = $separator, quote = '"', escape = '"', new_line = '\n',
        auto_detect = false, header = false, hive_partitioning = false, max_line_size = $max_row_bytes,
        null_padding = true, parallel = false, nullstr = chr(13), allow_quoted_nulls = false
    )
    OFFSET $skipped
),
_dq_trimmed AS (SELECT CASE $lengths END AS fields, $trimmed FROM _dq_fields)
SELECT row_number() OVER () AS number, fields, $values FROM _dq_trimmed
WHERE coalesce($cells) IS NOT NULL;
