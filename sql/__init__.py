"""The SQL macros, and under `queries/` the statements that Python fills in and runs."""
