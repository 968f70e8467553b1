"""What every feature needs of DuckDB and of files. Nothing here knows about models."""
