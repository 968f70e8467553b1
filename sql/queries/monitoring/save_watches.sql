DELETE FROM $watches _dq_old USING _dq_new WHERE _dq_old.series IS NOT DISTINCT FROM _dq_new.series::VARCHAR;
INSERT INTO $watches BY NAME FROM _dq_new;
