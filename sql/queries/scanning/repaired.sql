-- The table with a map of each row's suggestions, by column and value. A join may reorder rows, so they are sorted.
WITH _dq_suggested AS (
    SELECT _dq_exact(key) AS _dq_key, map(list([column_name, coalesce(value, '')]), list(suggestion)) AS _dq_fixes
    FROM $findings
    WHERE dq_flag AND suggestion IS NOT NULL
    GROUP BY 1
)
SELECT * EXCLUDE (_dq_key, _dq_place, _dq_fixes) REPLACE ($cells)
FROM (SELECT $key AS _dq_key, row_number() OVER () AS _dq_place, * FROM query($source))
LEFT JOIN _dq_suggested USING (_dq_key)
ORDER BY _dq_place ASC NULLS LAST
