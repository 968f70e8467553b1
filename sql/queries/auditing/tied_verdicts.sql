WITH found AS (
    SELECT check_name, key, list(row_id) AS ids
    FROM ($rows) SEMI JOIN ($reviewed) USING (run_id, check_name, key)
    GROUP BY check_name, key
)
SELECT * EXCLUDE (ids) REPLACE (
    coalesce(cleared_rows, list_filter(ids, lambda id: verdict = 'cleared')) AS cleared_rows,
    coalesce(confirmed_rows, list_filter(ids, lambda id: verdict = 'confirmed')) AS confirmed_rows
)
FROM dq_verdicts LEFT JOIN found USING (check_name, key);
