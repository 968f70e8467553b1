-- The current database's tables and views, in the order of their creation.
WITH found AS (
    SELECT database_name, schema_name, table_name AS name, 'table' AS kind, comment, table_oid AS oid FROM duckdb_tables()
    UNION ALL
    SELECT database_name, schema_name, view_name, 'view', comment, view_oid FROM duckdb_views() WHERE NOT internal
)
SELECT schema_name, name, kind, comment FROM found WHERE database_name = current_database() ORDER BY oid;
