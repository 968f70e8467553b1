-- A field is quoted where a CSV file would have to quote it.
CREATE OR REPLACE TEMP TABLE $table AS
SELECT *, array_to_string(
    list_transform([$cells][:fields], lambda cell: CASE
        WHEN contains(cell, $separator) OR regexp_matches(cell, '["\n]') THEN '"' || replace(cell, '"', '""') || '"'
        ELSE coalesce(cell, '')
    END),
    $separator
) AS line
FROM temp._dq_cells
WHERE $is_ragged;
DELETE FROM temp._dq_cells WHERE $is_ragged;
