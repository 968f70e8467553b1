SELECT database_name, path, current_setting('TimeZone') FROM duckdb_databases() WHERE database_name = current_database();
