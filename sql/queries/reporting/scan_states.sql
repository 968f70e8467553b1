-- Each row that is flagged or was reviewed. It is open while a flagged finding has no answer. A cell that was
-- neither suspected nor found wrong counts for nothing.
WITH _dq_answers AS (FROM $answers WHERE key_column IS NOT DISTINCT FROM $key_column),
_dq_cells AS (
    SELECT key, NULL::BOOLEAN AS wrong, NULL::TIMESTAMP AS answered_at
    FROM (FROM $findings WHERE dq_flag) AS f
    ANTI JOIN _dq_answers AS a ON (a.key, a.column_name, a.value) IS NOT DISTINCT FROM (f.key, f.column_name, f.value)
    UNION ALL
    SELECT key, wrong, answered_at FROM _dq_answers WHERE wrong OR rule IS NOT NULL
)
SELECT
    key,
    CASE WHEN bool_or(wrong IS NULL) THEN 'open' WHEN bool_or(wrong) THEN 'confirmed' ELSE 'cleared' END AS state,
    CASE WHEN state <> 'open' THEN max(answered_at)::DATE END AS day
FROM _dq_cells
GROUP BY key;
