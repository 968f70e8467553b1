-- The latest run always stays, so that its run_id is never given out again.
SELECT run_id
FROM dq_runs
WHERE epoch(now()) - epoch(started_at) > $days * 86400e0 AND run_id < (SELECT max(run_id) FROM dq_runs);
