-- For each verdict that has no rows yet, the last run before it that stored its key.
SELECT check_name, key, max(run_id) AS run_id
FROM dq_verdicts JOIN dq_failures USING (check_name, key) JOIN dq_runs USING (run_id)
WHERE cleared_rows IS NULL AND started_at <= decided_at
GROUP BY check_name, key;
