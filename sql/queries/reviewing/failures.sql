-- A check's failing rows in its own order, each with the verdict that it already has.
WITH verdicts AS (
    SELECT check_name, unnest(cleared_rows) AS row_id, 'cleared' AS verdict, reviewer, note FROM ($verdicts)
    UNION ALL
    SELECT check_name, unnest(confirmed_rows), 'confirmed', reviewer, note FROM ($verdicts)
)
SELECT key, row_id, record, verdict, reviewer, note
FROM ($rows) LEFT JOIN verdicts USING (check_name, row_id)
ORDER BY place
LIMIT $limit;
