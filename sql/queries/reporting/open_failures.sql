SELECT record
FROM dq_failures
WHERE check_name = $check
    AND run_id = (SELECT max(run_id) FROM _dq_standing WHERE check_name = $check)
    AND rowid NOT IN (SELECT place FROM _dq_decided);
