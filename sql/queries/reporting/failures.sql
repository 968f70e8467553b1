SELECT record FROM dq_failures WHERE run_id = ? AND check_name = ? LIMIT ?;
