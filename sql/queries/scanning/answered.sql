-- The findings, overruled by reviewers' answers for cells that still hold what was reviewed.
WITH _dq_answers AS (FROM $answers WHERE key_column IS NOT DISTINCT FROM $key_column),
_dq_current AS (
    SELECT _dq_key AS key, unnest([NULL] || $names) AS column_name, unnest([NULL, $cells]) AS value
    FROM (FROM $rows WHERE _dq_key IN (SELECT key FROM _dq_answers))
),
_dq_held AS (
    FROM _dq_answers AS a
    SEMI JOIN _dq_current AS c ON (a.key, a.column_name, a.value) IS NOT DISTINCT FROM (c.key, c.column_name, c.value)
)
SELECT
    coalesce(f.key, a.key) AS key,
    coalesce(f.column_name, a.column_name) AS column_name,
    coalesce(f.value, a.value) AS value,
    CASE WHEN a.wrong THEN a.corrected ELSE f.suggestion END AS suggestion,
    coalesce(f.kind, 'reviewed') AS kind,
    coalesce(f.rule, 'reviewed') AS rule,
    CASE WHEN a.wrong THEN 1 ELSE f.confidence END AS confidence,
    coalesce(a.wrong, f.dq_flag) AS dq_flag,
    coalesce(f.note, concat(coalesce(a.column_name, 'the row'), ' was found wrong by a reviewer')) AS note
FROM $findings AS f
FULL JOIN _dq_held AS a ON (a.key, a.column_name, a.value) IS NOT DISTINCT FROM (f.key, f.column_name, f.value)
WHERE a.wrong IS NOT false
