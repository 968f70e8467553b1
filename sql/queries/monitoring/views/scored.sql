SELECT
    $series
    $as_time(_dq_rows.time)::$time_type AS $time,
    _dq_rows.value AS $value,
    _dq_rows.expected AS dq_expected,
    _dq_rows.lower AS dq_lower,
    _dq_rows.upper AS dq_upper,
    _dq_rows.votes AS dq_votes,
    _dq_rows.score AS dq_score,
    coalesce(_dq_rows.score > 1, false) AS dq_flag,
    _dq_rows.missing AS dq_missing,
    $version AS dq_version
FROM $points _dq_rows
ORDER BY $order _dq_rows.time ASC NULLS LAST
