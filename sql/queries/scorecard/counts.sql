-- The tally of each key. `first` and `second` are expressions of _dq_x, applied one after the other.
WITH _dq_read AS (SELECT $x AS _dq_x, $target AS _dq_bad, $weight AS _dq_w FROM $rows),
_dq_counted(_dq_x, _dq_bad, _dq_rows, _dq_mass, _dq_squares) AS (
    SELECT $first, _dq_bad, count(*), $sums
    FROM _dq_read
    WHERE _dq_w > 0
    GROUP BY 1, 2
)
SELECT
    $second AS key,
    sum(_dq_mass * (NOT _dq_bad)::DOUBLE) AS goods,
    sum(_dq_mass * _dq_bad::DOUBLE) AS bads,
    sum(_dq_rows * (NOT _dq_bad)::DOUBLE) AS good_rows,
    sum(_dq_rows * _dq_bad::DOUBLE) AS bad_rows,
    sum(_dq_squares::DOUBLE) AS squared_weights
FROM _dq_counted
GROUP BY 1;
