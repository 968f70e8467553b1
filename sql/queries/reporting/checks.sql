-- Each check's latest result and history, in UTC. A run of some checks only must not hide the others, so a
-- check counts as retired only once its file's last $history runs have all gone without it.
WITH last_runs AS (SELECT unnest(max(run_id, $history)) FROM dq_runs GROUP BY checks_file),
results AS (
    SELECT
        *,
        list({'status': status, 'started_at': make_timestamp(epoch_us(started_at)), 'failures': failures})
            OVER (PARTITION BY check_name ORDER BY run_id ROWS $history - 1 PRECEDING) AS history
    FROM dq_results
    QUALIFY run_id = max(run_id) OVER (PARTITION BY check_name)
)
SELECT run_id, check_name, description, cleared, total, message, history
FROM results
WHERE run_id IN (FROM last_runs)
ORDER BY list_position(['fail', 'error', 'warn', 'pass'], status), check_name;
