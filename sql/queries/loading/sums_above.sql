-- For each number in a row, and each decimal mark that reads it: the sum above it, and how many terms that has.
WITH _dq_texts AS (
    SELECT name, cell, number = $number AS is_own, count(*) AS n
    FROM (
        UNPIVOT (SELECT number, $cells FROM temp._dq_cells WHERE number BETWEEN $start AND $number)
        ON $cells INTO NAME name VALUE cell
    )
    GROUP BY ALL
),
_dq_amounts AS (
    SELECT name, is_own, n, unnest(['.', ',']) AS mark, unnest([$amounts]) AS amount FROM _dq_texts
)
SELECT
    name,
    max(amount) FILTER (is_own) AS own,
    coalesce(sum(amount * n) FILTER (NOT is_own), 0),
    coalesce(sum(n) FILTER (NOT is_own), 0)
FROM _dq_amounts
WHERE amount <> 0
GROUP BY name, mark
HAVING own IS NOT NULL;
