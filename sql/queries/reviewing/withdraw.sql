DELETE FROM $answers AS a USING _dq_said AS s
WHERE (a.key_column, a.key, a.column_name, a.value) IS NOT DISTINCT FROM (?::VARCHAR, s.key, s.column_name, s.value);
