-- Each odd cell's value, unless it has another unit than its column, and whether it reads two ways.
SELECT
    spelling AS _dq_spelling,
    text AS _dq_text,
    CASE WHEN $is_usual OR unit IS NULL THEN $chosen END AS _dq_value,
    ($doubt) IS TRUE AS _dq_doubt
FROM $odd
WHERE NOT is_marker
