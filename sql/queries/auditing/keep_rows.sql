-- Straight under a LIMIT this large, the query would run on one thread. The CTE runs on all of them, keeps
-- the query's order, and still stops at the limit.
CREATE OR REPLACE TEMP TABLE $table AS
WITH _dq_found AS MATERIALIZED ($rows)
SELECT key, to_json(_dq_row) AS record, NULL::VARCHAR AS row_id FROM (FROM _dq_found LIMIT $limit);
