-- Each rule's flagged findings, the largest problem first, with its three surest as examples.
SELECT rule, f.kind, coalesce(problem, 'a reviewer found it wrong'), n, examples
FROM (
    SELECT
        rule, min(kind) AS kind, count(*) AS n,
        min_by(row(key, note, suggestion), (-confidence, suggestion IS NULL, length(key), key, note), 3) AS examples
    FROM $findings
    WHERE dq_flag
    GROUP BY rule
) AS f
LEFT JOIN $rules USING (rule)
ORDER BY n DESC, rule
