-- The tables, views and macros that an unqualified name can mean, and DuckDB's own functions.
WITH found AS (
    SELECT 'TABLE' AS kind, database_name, schema_name, table_name AS name, comment, internal FROM duckdb_tables()
    UNION ALL
    SELECT 'VIEW', database_name, schema_name, view_name, comment, internal FROM duckdb_views()
    UNION ALL
    SELECT
        CASE WHEN function_type = 'table_macro' THEN 'MACRO TABLE' ELSE 'MACRO' END,
        database_name, schema_name, function_name, comment, internal
    FROM duckdb_functions()
    WHERE $macros
)
SELECT DISTINCT kind, database_name, name, coalesce(comment, '')
FROM found
WHERE database_name IN (current_database(), 'temp', 'system') AND schema_name = 'main'
    AND NOT (internal AND kind = 'VIEW');
