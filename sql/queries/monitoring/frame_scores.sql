-- A result has the time of its step's first row, so each row's is the last one not after it.
SELECT CASE WHEN isfinite(_dq_rows.value) AND _dq_rows.time <= $last THEN score END AS score
FROM (SELECT row_number() OVER (), $cells FROM X) _dq_rows(place, series, time, value)
ASOF LEFT JOIN (FROM _dq_results WHERE missing = 0) _dq_points
    ON _dq_rows.series IS NOT DISTINCT FROM _dq_points.series AND _dq_rows.time >= _dq_points.time
ORDER BY place
