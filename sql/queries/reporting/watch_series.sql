-- One metric of one column. Another code or shape may have moved most in another batch: this one's share is
-- then read from the tally, and has no limits.
WITH found AS (
    SELECT *, subject IS NOT DISTINCT FROM $subject AS is_same FROM $changes
    WHERE coalesce(column_name, '') = $column AND metric = $metric AND position BETWEEN $first AND $last
)
SELECT
    position,
    CASE
        WHEN is_same THEN value
        ELSE coalesce(((tally -> $kind)::MAP(VARCHAR, DOUBLE))[$subject], 0) / (tally ->> 'sampled')::DOUBLE
    END,
    CASE WHEN is_same THEN COLUMNS(['expected', 'low', 'high']) END,
    is_same AND dq_flag
FROM found JOIN (SELECT position, tally FROM $tallies WHERE column_name = $column) USING (position)
ORDER BY position ASC;
