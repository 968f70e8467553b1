-- For each series, the sum of the checksums of its rows up to its mark.
SELECT any_value(_dq_watch.series), sum(_dq_rows.checksum)
FROM ($rows) _dq_rows
JOIN _dq_watch ON encode(_dq_rows.series) IS NOT DISTINCT FROM encode(_dq_watch.series)
WHERE _dq_rows.time <= _dq_watch.mark
GROUP BY encode(_dq_watch.series)
