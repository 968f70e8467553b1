-- Each field that any of the checks returned, once, in the order of first appearance.
WITH checks AS (
    SELECT min(rowid) AS first_row, json_keys(any_value(record)) AS fields
    FROM dq_failures
    WHERE run_id = $run AND list_contains($checks, check_name)
    GROUP BY check_name
)
SELECT field
FROM checks, unnest(fields) WITH ORDINALITY AS listed (field, place)
GROUP BY field
ORDER BY min((first_row, place));
