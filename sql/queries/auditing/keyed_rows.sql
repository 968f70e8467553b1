SELECT _dq_key, $cleared AS _dq_cleared, _dq_row
FROM (SELECT $key AS _dq_key, _dq_row FROM ($query) AS _dq_row)
