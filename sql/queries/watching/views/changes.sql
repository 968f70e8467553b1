SELECT
    try_cast(own.label AS $type) AS batch, column_name, metric, value, expected, low, high, dq_flag, note,
    try_cast(began.label AS $type) AS incident
FROM $changes AS found
LEFT JOIN $batches AS own ON own.position = found.position
LEFT JOIN $batches AS began ON began.position = found.incident
ORDER BY found.position ASC NULLS LAST, place ASC NULLS LAST;
