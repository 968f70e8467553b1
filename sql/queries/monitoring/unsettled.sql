-- Each series' rows from its mark on, and all those of a series that has none. `since` is the earliest mark.
SELECT _dq_rows.*
FROM ($rows) _dq_rows
LEFT JOIN _dq_watch ON encode(_dq_rows.series) IS NOT DISTINCT FROM encode(_dq_watch.series)
WHERE _dq_rows.time >= $since AND coalesce(_dq_rows.time >= _dq_watch.mark, true)
