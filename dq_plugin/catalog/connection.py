"""Open a database, and enable the plugin on a connection."""

import os
from typing import Any, get_args
from weakref import WeakKeyDictionary

import duckdb

from dq_plugin.catalog import shadows
from dq_plugin.catalog.install import install
from dq_plugin.catalog.shadows import Engine
from dq_plugin.db.connections import open_database, use
from dq_plugin.db.defaults import set_defaults
from dq_plugin.db.errors import SettingError
from dq_plugin.db.fetching import row
from dq_plugin.db.quoting import literal
from dq_plugin.db.transactions import in_transaction
from dq_plugin.runtime import udf

_INSTALLATION = (
    "SELECT current_database(), list(table_oid) FROM duckdb_tables() WHERE table_name = '_dq_format'"
)
"""Differs in another database, and after an uninstall. Listing the macros takes fifty times as long."""

_installations: WeakKeyDictionary[duckdb.DuckDBPyConnection, tuple[Any, ...]] = WeakKeyDictionary()


def connect(
    database: str | os.PathLike[str] = ":memory:",
    *,
    read_only: bool = False,
    config: dict[str, Any] | None = None,
    engine: Engine = "auto",
    wait: float = 0,
) -> duckdb.DuckDBPyConnection:
    """Open or create a database, and `enable` the plugin on it.

    Args:
        database, read_only, config: As for `duckdb.connect`.
        engine: See `enable`.
        wait: How many seconds to wait for a file that another process has locked.
    """
    _check_engine(engine)
    udf.install_extension()
    con = open_database(database, read_only=read_only, config=config, wait=wait)
    try:
        return enable(con, engine=engine)
    except BaseException:
        con.close()
        raise


def enable(con: duckdb.DuckDBPyConnection, *, engine: Engine | None = None) -> duckdb.DuckDBPyConnection:
    """Install the plugin's macros on a connection, and run its models fast. It is safe to call again.

    Args:
        con: A connection or a cursor. The macros go into its current database.
        engine: `"auto"` runs heavy models in a UDF, `"sql"` none, and `"onnxruntime"` each whole graph.
            The default is the connection's present engine, at first `"auto"`.
    """
    _check_engine(engine or "auto")
    install(con)
    if not in_transaction(con):  # A rollback could bring outdated macros back.
        _installations[con] = row(con, _INSTALLATION)
    shadows.refresh(con, engine)
    return con


def ensure_enabled(con: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    """`enable`, for a function that takes any connection. It checks an installation's macros only once."""
    if _installations.get(con) != row(con, _INSTALLATION):
        return enable(con)
    shadows.refresh(con)
    return con


def separate_connection(con: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    """A plugin connection in the same database and time zone, outside the caller's transaction.

    It has DuckDB's default settings.
    """
    database, zone = row(con, "SELECT current_database(), current_setting('TimeZone')")
    cursor = con.cursor()
    use(cursor, database)
    set_defaults(cursor)
    return enable(cursor.execute(f"SET TimeZone = {literal(zone)}"))


def _check_engine(engine: str) -> None:
    if engine not in get_args(Engine):
        raise SettingError(f"There is no engine {engine!r}. Choose from {', '.join(get_args(Engine))}.")
