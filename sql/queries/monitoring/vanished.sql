-- Each series that has lost all its rows, and not to the clearing of old ones: its first time and count of days.
SELECT any_value(series), min(time), count(DISTINCT floor(time / 86400000000))
FROM $points _dq_old
ANTI JOIN (SELECT DISTINCT encode(series) AS name FROM ($rows) WHERE time BETWEEN $cleared AND $last) _dq_present
    ON encode(_dq_old.series) IS NOT DISTINCT FROM _dq_present.name
WHERE has_rows AND time >= $first
GROUP BY encode(series)
HAVING max(time) > $cleared
ORDER BY encode(series)
