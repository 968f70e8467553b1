-- The findings in _dq_new, whose columns are first given the types of the scanned table's.
-- It is read once, so that memory holds one copy of the rows.
WITH _dq_rows AS MATERIALIZED (
    SELECT
        _dq_exact(_dq_key) AS _dq_key,
        list_filter([$misfits]::VARCHAR[][], lambda _dq_each: _dq_each IS NOT NULL) AS _dq_misfits,
        $cells
    FROM _dq_new
),
_dq_violations AS ($violations)
FROM _dq_blame('_dq_violations')
-- A cell that lost its value to the cast has no other finding.
QUALIFY rule = 'type' OR NOT bool_or(rule = 'type') OVER (PARTITION BY key, column_name)
ORDER BY confidence DESC NULLS LAST, rule ASC NULLS LAST, key ASC NULLS LAST, column_name ASC NULLS LAST
