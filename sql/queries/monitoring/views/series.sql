SELECT
    $series
    CASE
        WHEN _dq_rows.step >= $month THEN to_months((_dq_rows.step // $month)::INTEGER)
        WHEN _dq_rows.step > 86400000000 THEN to_days((_dq_rows.step // 86400000000)::INTEGER)
        ELSE to_minutes(_dq_rows.step // 60000000)
    END AS step,
    CASE _dq_rows.period WHEN 1 THEN 'day' WHEN 7 THEN 'week' END AS period,
    _dq_rows.knee > 0 AS logged,
    _dq_rows.note
FROM $watches _dq_rows
ORDER BY $order _dq_rows.step ASC NULLS LAST
