-- A number's median in each category.
WITH _dq_cells AS (SELECT $category AS _dq_level, $number AS _dq_x FROM $rows)
SELECT _dq_level AS level, median(_dq_x) AS median, count(*) AS n
FROM _dq_cells
WHERE isfinite(_dq_x) AND (_dq_x <> 0 OR $with_zeros)
GROUP BY _dq_level;
