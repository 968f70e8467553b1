SELECT $key AS _dq_key, _dq_row FROM ($query) AS _dq_row
