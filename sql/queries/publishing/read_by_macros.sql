-- The private tables that a stored macro names, in lower case. A definition doubles the quotes in a name.
WITH definitions AS (
    SELECT translate(lower(macro_definition), '"''', '') AS text
    FROM duckdb_functions()
    WHERE database_name = current_database()
),
private AS (
    SELECT lower(table_name) AS name
    FROM information_schema.tables
    WHERE table_catalog = current_database() AND starts_with(table_name, '_dq_')
)
SELECT name FROM private SEMI JOIN definitions ON contains(text, translate(name, '"''', ''));
