-- A cell that only a reviewer found wrong has no rule.
WITH _dq_found AS (
    SELECT
        rule, min(kind) AS kind, count(*) AS n,
        min_by(row(key, note, suggestion), (-confidence, length(key), key, note), greatest($examples, 1)) AS surest
    FROM $findings
    WHERE dq_flag
    GROUP BY rule
)
SELECT f.kind, coalesce(problem, 'a reviewer found it wrong'), coalesce(columns, []), n, surest[:$examples]
FROM _dq_found AS f LEFT JOIN $rules USING (rule)
ORDER BY n DESC, rule;
