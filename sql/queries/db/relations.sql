-- Every table and view, those that an unqualified name would find first.
WITH found AS (
    SELECT database_name, schema_name, table_name AS name, false AS is_view FROM duckdb_tables()
    UNION ALL
    SELECT database_name, schema_name, view_name, true FROM duckdb_views() WHERE NOT internal
)
SELECT
    database_name,
    schema_name,
    name,
    database_name = current_database() AS is_here,
    database_name = 'temp' OR (is_here AND schema_name IN (current_schema(), 'main')) AS in_path,
    is_view
FROM found
ORDER BY database_name <> 'temp', NOT is_here, schema_name <> current_schema(), NOT in_path;
