-- The first change of each column in each incident, the latest first.
SELECT position, column_name, metric, subject, note, place < 0, last
FROM (SELECT *, max(position) OVER (PARTITION BY incident, column_name, column_name IS NULL AND place < 0) AS last FROM $changes WHERE dq_flag)
QUALIFY row_number() OVER (
    PARTITION BY incident, column_name, CASE WHEN place < 0 THEN metric END ORDER BY position ASC, place ASC
) = 1
ORDER BY last DESC, position DESC, place ASC;
