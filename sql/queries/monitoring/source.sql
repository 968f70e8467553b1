-- A NULL, NaN or infinite time or value is as good as no row.
SELECT series, time, value
FROM (SELECT $cells FROM $table WHERE $where AND isfinite($time)) _dq_rows(series, time, value)
WHERE isfinite(value)
