"""Open a database with the plugin."""

from pathlib import Path
from typing import Any

import duckdb

from dq_plugin import sqlfiles


def connect(
    database: str | Path = ":memory:", *, read_only: bool = False, config: dict[str, Any] | None = None
) -> duckdb.DuckDBPyConnection:
    """Open a database and enable the plugin on it."""
    settings = {"storage_compatibility_version": "v1.4.0", **(config or {})}
    return enable(duckdb.connect(database, read_only=read_only, config=settings))


def enable(con: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    """Install the macros."""
    for macro in sqlfiles.macros():
        con.execute(f"CREATE OR REPLACE MACRO {macro.name}{macro.definition}")
    return con
