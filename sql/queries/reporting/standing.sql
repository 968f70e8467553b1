-- Each check's latest result at the end of each day, in UTC, that had an audit or a verdict. So a check that did
-- not run, or could not, keeps its rows.
WITH results AS (
    SELECT check_name, run_id, failures, coalesce(cleared, 0) AS cleared, make_timestamp(epoch_us(started_at))::DATE AS day
    FROM dq_results
    WHERE failures IS NOT NULL AND check_name IN $checks
),
days AS (
    SELECT day FROM results
    UNION
    SELECT make_timestamp(epoch_us(decided_at))::DATE FROM dq_verdicts WHERE check_name IN $checks
    ORDER BY day DESC
    LIMIT $days
)
SELECT days.day, check_name, run_id, failures, cleared
FROM days JOIN results ON results.day <= days.day
QUALIFY run_id = max(run_id) OVER (PARTITION BY days.day, check_name);
