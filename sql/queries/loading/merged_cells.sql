-- Two cells that have one value, yet differ in a detail that matters. Hashes spare most cells the detail.
WITH _dq_values AS NOT MATERIALIZED (
    SELECT $cell, $value AS value FROM temp._dq_cells WHERE $counts
),
_dq_shared AS (
    SELECT value FROM _dq_values GROUP BY value HAVING min(hash($cell)) <> max(hash($cell))
)
SELECT arg_min($cell, $detail), arg_max($cell, $detail)
FROM _dq_values SEMI JOIN _dq_shared USING (value)
GROUP BY value
HAVING min($detail) <> max($detail)
ORDER BY value
LIMIT 1;
