-- is_main marks each column's first flagged change in a batch and incident, as its others mostly say the same.
SELECT
    try_cast(own.label AS $type) AS batch, column_name, metric, value, expected, low, high, dq_flag, note,
    dq_flag AND (column_name IS NULL OR place < 0 OR place = min(CASE WHEN dq_flag AND place >= 0 THEN place END)
        OVER (PARTITION BY found.position, encode(column_name), found.incident)) AS is_main,
    try_cast(began.label AS $type) AS incident
FROM $changes AS found
LEFT JOIN $batches AS own ON own.position = found.position
LEFT JOIN $batches AS began ON began.position = found.incident
ORDER BY found.position ASC NULLS LAST, place ASC NULLS LAST;
