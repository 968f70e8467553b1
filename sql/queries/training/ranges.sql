-- Every column's lowest finite value, then every column's highest. With FILTER, the time would grow with
-- the square of the columns.
WITH _dq_finite AS (SELECT CASE WHEN isfinite(COLUMNS(*)) THEN COLUMNS(*) END FROM (SELECT $cells FROM $rows))
SELECT min(COLUMNS(*)), max(COLUMNS(*)) FROM _dq_finite;
