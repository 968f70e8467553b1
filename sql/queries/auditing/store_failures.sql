INSERT INTO dq_failures
SELECT ?, ?, _dq_key, _dq_record FROM $table LIMIT $limit;
