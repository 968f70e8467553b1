ALTER TABLE dq_results ADD COLUMN source_id VARCHAR;
