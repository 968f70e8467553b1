INSERT INTO dq_runs
SELECT coalesce(max(run_id), 0) + 1, ?::TIMESTAMPTZ, ?, ?, ?, ?::JSON::MAP(VARCHAR, VARCHAR) FROM dq_runs
RETURNING run_id;
