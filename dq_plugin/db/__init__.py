"""What every feature needs of DuckDB and of files. Nothing here knows about models."""

NO_DOWNLOADS = {"autoinstall_known_extensions": False}
"""DuckDB would otherwise download an extension that a query or a file seems to need."""
