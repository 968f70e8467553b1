-- For each series that has rows, the sum of the checksums of those up to its mark.
SELECT any_value(_dq_rows.series), sum(CASE WHEN _dq_rows.time <= _dq_watch.mark THEN _dq_rows.checksum ELSE 0 END)
FROM ($rows) _dq_rows
LEFT JOIN _dq_watch ON encode(_dq_rows.series) IS NOT DISTINCT FROM encode(_dq_watch.series)
GROUP BY encode(_dq_rows.series)
