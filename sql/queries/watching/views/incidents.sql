-- An incident's note is that of its first change.
WITH flagged AS (
    SELECT found.*, label, row_number() OVER (ORDER BY position ASC NULLS LAST, place ASC NULLS LAST) AS turn
    FROM $changes AS found LEFT JOIN $batches USING (position)
    WHERE dq_flag
)
SELECT
    try_cast(arg_min(label, turn) AS $type) AS incident,
    try_cast(arg_max(label, turn) AS $type) AS last_batch,
    count(DISTINCT position) AS batches,
    count(*) AS changes,
    list_transform(
        list_sort(list_distinct(list(encode(column_name))), 'ASC', 'NULLS LAST'), lambda name: decode(name)
    ) AS columns,
    arg_min(note, turn) AS note,
    max(position) >= (SELECT coalesce(max(position), 0) FROM $batches WHERE is_finished) AS is_ongoing
FROM flagged
GROUP BY flagged.incident
ORDER BY flagged.incident ASC NULLS LAST;
