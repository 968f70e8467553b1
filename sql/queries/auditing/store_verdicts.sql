-- A verdict that comes back unchanged keeps its date, and its reviewer and note if the file gives none.
INSERT OR REPLACE INTO dq_verdicts
SELECT
    check_name,
    key,
    verdict,
    coalesce(given.reviewer, same.reviewer),
    coalesce(given.note, same.note),
    coalesce(same.decided_at, current_timestamp)
FROM ($given) AS given LEFT JOIN dq_verdicts AS same USING (check_name, key, verdict);
