-- A result has counted the rows that were cleared before its run, and stored the others.
WITH counted AS (
    SELECT
        s.day, s.check_name, failures, cleared,
        count(*) FILTER (verdict = 'confirmed') AS confirmed,
        count(*) FILTER (verdict = 'cleared') AS cleared_since
    FROM _dq_standing AS s
    LEFT JOIN _dq_decided AS d ON (d.run_id, d.check_name) = (s.run_id, s.check_name) AND d.day <= s.day
    GROUP BY ALL
)
SELECT check_name, list({
    'day': day, 'open': failures - confirmed - cleared_since, 'confirmed': confirmed, 'cleared': cleared + cleared_since
} ORDER BY day)
FROM counted
GROUP BY check_name
ORDER BY check_name;
