-- A verdict that had no rows yet keeps those that it has just cleared.
UPDATE dq_verdicts
SET cleared_rows = ids, confirmed_rows = []
FROM (SELECT key, list(row_id) AS ids FROM $table GROUP BY key) AS met
WHERE check_name = ? AND dq_verdicts.key = met.key AND cleared_rows IS NULL;
