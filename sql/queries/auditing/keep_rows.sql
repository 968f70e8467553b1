CREATE OR REPLACE TEMP TABLE $table AS
SELECT _dq_key, _dq_cleared, to_json(_dq_row) AS _dq_record
FROM (FROM ($rows) WHERE $condition LIMIT $limit);
