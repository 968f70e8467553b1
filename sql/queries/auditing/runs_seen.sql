-- The runs that a file's verdict on a key may be about: of those before the file was saved, the last that
-- stored the key, and any others since the key's last verdict.
WITH given AS (SELECT pair[1] AS check_name, pair[2] AS key FROM (SELECT unnest(?::JSON::VARCHAR[][]) AS pair))
SELECT DISTINCT run_id, check_name, key
FROM dq_failures SEMI JOIN given USING (check_name, key) JOIN dq_runs USING (run_id)
LEFT JOIN dq_verdicts USING (check_name, key)
WHERE coalesce(run_id = $run, epoch(started_at) <= $saved_at)
QUALIFY run_id = max(run_id) OVER (PARTITION BY check_name, key) OR (started_at > decided_at) IS NOT FALSE;
