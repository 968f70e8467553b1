-- flagged counts the findings in the rule's name. It is less than violations where a surer rule has the same cell.
SELECT
    rule, kind, columns, description, problem, $rows::BIGINT AS checked, violations, coalesce(flagged, 0) AS flagged,
    confidence, query
FROM (SELECT row_number() OVER () AS place, * FROM _dq_new)
LEFT JOIN (
    SELECT rule, count_if(dq_flag)::BIGINT AS flagged, round(median(confidence), 3) AS confidence
    FROM $findings
    GROUP BY rule
) USING (rule)
ORDER BY flagged DESC NULLS LAST, place
