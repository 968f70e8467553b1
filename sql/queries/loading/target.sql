-- Where a table of this name goes, and what is there now. A dot is part of the name unless a schema precedes it.
WITH schemas AS (
    SELECT max(schema_name) AS named
    FROM duckdb_schemas()
    WHERE database_name = current_database() AND starts_with(lower($table), lower(schema_name) || '.')
),
target AS (
    SELECT
        current_database() AS catalog_name,
        coalesce(named, current_schema()) AS schema_name,
        substr($table, coalesce(length(named) + 2, 1)) AS name
    FROM schemas
)
SELECT target.*, table_type
FROM target LEFT JOIN information_schema.tables
    ON table_catalog = catalog_name AND table_schema = schema_name AND lower(table_name) = lower(name);
