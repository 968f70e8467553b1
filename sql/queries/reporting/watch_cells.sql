-- What became of each column in each of the last batches: whether it was judged, and the notes of its first
-- flagged change and of its first accepted one.
SELECT
    position, coalesce(column_name, ''), bool_or(expected IS NOT NULL AND place >= 0),
    arg_min(note, place) FILTER (dq_flag), arg_min(note, place) FILTER (NOT dq_flag AND place >= 0)
FROM $changes
WHERE position >= $first
GROUP BY position, column_name;
