-- For each labelled row, each column and each decimal mark: the row's own number, and the sum and the count of
-- the numbers between it and the labelled row before.
WITH _dq_runs AS (
    SELECT labels.number AS label, cells.number = labels.number AS is_own, $cells
    FROM temp._dq_cells AS cells ASOF JOIN (SELECT number $labels) AS labels ON cells.number <= labels.number
    WHERE cells.number <= $last
),
_dq_texts AS (UNPIVOT _dq_runs ON $cells INTO NAME name VALUE cell),
_dq_amounts AS (
    SELECT label, is_own, name, unnest(['.', ',']) AS mark, unnest([$amounts]) AS amount FROM _dq_texts
)
SELECT
    label,
    split_part(name, 'c', 2)::INT AS place,
    mark,
    max(amount) FILTER (is_own),
    coalesce(sum(amount) FILTER (NOT is_own), 0),
    count(*) FILTER (NOT is_own)
FROM _dq_amounts
WHERE amount <> 0
GROUP BY label, name, mark;
