-- In time order, so that the next refresh can skip all but the table's end.
INSERT INTO $points
SELECT _dq_new.*
FROM _dq_new
ANTI JOIN (FROM $points WHERE time >= $since) _dq_old
    ON _dq_old.series IS NOT DISTINCT FROM _dq_new.series AND _dq_old.slot = _dq_new.slot
ORDER BY time, series
RETURNING CASE WHEN missing = 0 THEN coalesce(score > 1, false) END AS flag
