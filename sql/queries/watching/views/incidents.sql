-- An incident's note is that of its first change. A change of the table itself lasts to the newest batch.
WITH flagged AS (
    SELECT
        found.*, label, CASE WHEN place < 0 THEN onward END AS lasted,
        row_number() OVER (ORDER BY position ASC NULLS LAST, place ASC NULLS LAST) AS turn
    FROM $changes AS found
    LEFT JOIN (SELECT position, label, row_number() OVER (ORDER BY position DESC) AS onward FROM $batches) USING (position)
    WHERE dq_flag
)
SELECT
    try_cast(arg_min(label, turn) AS $type) AS incident,
    try_cast(
        CASE WHEN min(place) < 0 THEN (SELECT arg_max(label, position) FROM $batches) ELSE arg_max(label, turn) END AS $type
    ) AS last_batch,
    greatest(count(DISTINCT position), max(lasted)) AS batches,
    count(*) AS changes,
    list_transform(
        list_sort(list_distinct(list(encode(column_name))), 'ASC', 'NULLS LAST'), lambda name: decode(name)
    ) AS columns,
    arg_min(note, turn) AS note,
    min(place) < 0 OR max(position) >= (SELECT coalesce(max(position), 0) FROM $batches WHERE is_finished) AS is_ongoing
FROM flagged
GROUP BY flagged.incident
ORDER BY flagged.incident ASC NULLS LAST;
