-- The combinations of two categories. For one that a single row holds, a third cell of that row.
WITH _dq_cells AS (SELECT $first AS _dq_first, $second AS _dq_second, $witness AS _dq_witness FROM $rows)
SELECT _dq_first AS first, _dq_second AS second, count(*) AS n, min(_dq_witness) AS witness
FROM _dq_cells
GROUP BY _dq_first, _dq_second;
