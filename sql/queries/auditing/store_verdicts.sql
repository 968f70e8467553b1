-- A verdict that comes back unchanged keeps its date, and its reviewer and note if the file gives none.
INSERT OR REPLACE INTO dq_verdicts BY NAME
WITH given AS (
    SELECT unnest(from_json($$verdicts, '[{
        "check_name": "VARCHAR", "key": "VARCHAR", "verdict": "VARCHAR", "reviewer": "VARCHAR", "note": "VARCHAR",
        "cleared_rows": ["VARCHAR"], "confirmed_rows": ["VARCHAR"]
    }]'), recursive := true)
)
SELECT given.* REPLACE (coalesce(given.reviewer, same.reviewer) AS reviewer, coalesce(given.note, same.note) AS note),
    coalesce(same.decided_at, current_timestamp) AS decided_at
FROM given LEFT JOIN dq_verdicts AS same
    ON (given.check_name, given.key, given.verdict) = (same.check_name, same.key, same.verdict)
    AND (given.cleared_rows, given.confirmed_rows) IS NOT DISTINCT FROM (same.cleared_rows, same.confirmed_rows);
