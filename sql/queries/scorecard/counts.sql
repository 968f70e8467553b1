-- Goods and bads for each key, which is an expression of the input _dq_x.
WITH _dq_read AS (SELECT $x AS _dq_x, $target AS _dq_bad, $weight AS _dq_w FROM $rows)
SELECT
    $key AS key,
    sum(_dq_w * (NOT _dq_bad)::DOUBLE) AS goods,
    sum(_dq_w * _dq_bad::DOUBLE) AS bads
FROM _dq_read
WHERE _dq_w > 0
GROUP BY 1
ORDER BY 1;
