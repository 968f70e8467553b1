INSERT INTO dq_failures
SELECT ?, ?, _dq_key, _dq_record FROM $table WHERE NOT _dq_cleared LIMIT $limit;
