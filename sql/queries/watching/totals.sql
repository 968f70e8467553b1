-- What is counted in all of a batch's rows. _dq_lot is a hash of the row, and _dq_content one without its keys.
SELECT
    _dq_position, count(*), count(DISTINCT _dq_lot), count(DISTINCT _dq_content),
    [$filled]::BIGINT[], [$distinct]::BIGINT[], [$spans]::DOUBLE[][]
FROM ($rows)
GROUP BY 1;
