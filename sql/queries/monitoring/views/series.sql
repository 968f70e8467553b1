SELECT
    $series
    to_minutes(_dq_rows.step // 60000000) AS step,
    CASE _dq_rows.period WHEN 1 THEN 'day' WHEN 7 THEN 'week' END AS period,
    _dq_rows.knee > 0 AS logged,
    _dq_rows.note
FROM $watches _dq_rows
ORDER BY $order _dq_rows.step ASC NULLS LAST
