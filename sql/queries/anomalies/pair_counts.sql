-- The combinations of two categories that more than one row holds.
WITH _dq_cells AS (SELECT $first AS _dq_first, $second AS _dq_second FROM $rows)
SELECT _dq_first AS first, _dq_second AS second, count(*) AS n
FROM _dq_cells
GROUP BY _dq_first, _dq_second
HAVING count(*) > 1;
