-- A verdict that has no rows yet takes those that it first meets.
CREATE OR REPLACE TEMP TABLE $table AS
SELECT key, row_id
FROM ($rows)
WHERE row_id IN (SELECT unnest(cleared_rows) $verdicts)
    OR ($untied AND key IN (SELECT key $verdicts AND cleared_rows IS NULL));
