_dq_key IN (SELECT key FROM dq_verdicts WHERE check_name = $check AND verdict = 'cleared')
