SELECT $number* EXCLUDE (_dq_key, _dq_rank, _dq_why)
FROM (SELECT $key AS _dq_key, * FROM query($source))
JOIN $asked USING (_dq_key)
ORDER BY _dq_rank ASC NULLS LAST
