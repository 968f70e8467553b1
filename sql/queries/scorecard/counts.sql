-- Goods and bads for each key. `first` and `second` are expressions of _dq_x, applied one after the other.
WITH _dq_read AS (SELECT $x AS _dq_x, $target AS _dq_bad, $weight AS _dq_w FROM $rows),
_dq_counted(_dq_x, _dq_goods, _dq_bads) AS (
    SELECT $first, sum(_dq_w * (NOT _dq_bad)::DOUBLE), sum(_dq_w * _dq_bad::DOUBLE)
    FROM _dq_read
    WHERE _dq_w > 0
    GROUP BY 1
)
SELECT $second AS key, sum(_dq_goods) AS goods, sum(_dq_bads) AS bads
FROM _dq_counted
GROUP BY 1;
