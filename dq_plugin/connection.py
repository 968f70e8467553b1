"""Open a database, and enable the plugin on a connection."""

import os
import re
import time
from pathlib import Path
from typing import Any, get_args

import duckdb

from dq_plugin import catalog
from dq_plugin.catalog import shadows
from dq_plugin.catalog.shadows import Engine
from dq_plugin.errors import DatabaseError, SettingError

STORAGE_VERSION = "v1.4.0"
"""New files are written for DuckDB 1.4, which BI drivers still ship."""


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
    con = open_database(database, read_only=read_only, config=config, wait=wait)
    try:
        return enable(con, engine=engine)
    except BaseException:
        con.close()
        raise


def enable(con: duckdb.DuckDBPyConnection, *, engine: Engine | None = None) -> duckdb.DuckDBPyConnection:
    """Give a connection the plugin's macros, and its models' fast forms. It is safe to call again.

    Args:
        con: A connection or a cursor. The macros go into its current database.
        engine: `"auto"` runs heavy models in a UDF, `"sql"` none, and `"onnxruntime"` each whole graph.
            The default is the connection's present engine, at first `"auto"`.
    """
    _check_engine(engine or "auto")
    catalog.install(con)
    shadows.refresh(con, engine)
    return con


def open_database(
    database: str | os.PathLike[str],
    *,
    read_only: bool = False,
    config: dict[str, Any] | None = None,
    wait: float = 0,
) -> duckdb.DuckDBPyConnection:
    """Open or create a database without installing anything."""
    path = os.path.expanduser(database)  # noqa: PTH111 (Path would rewrite names such as "" and "md:x")
    config = config or {}
    deadline = time.monotonic() + wait
    while True:
        try:
            if not (read_only or path == "" or path.startswith(":") or Path(path).exists()):
                # The setting is given once, at creation. Kept on, it would refuse other connections.
                duckdb.connect(
                    path, config={"storage_compatibility_version": STORAGE_VERSION} | config
                ).close()
            return duckdb.connect(path, read_only=read_only, config=config)
        except (duckdb.IOException, duckdb.SerializationException, duckdb.InternalException) as error:
            if "Could not set lock" not in str(error):
                raise _unreadable(path, error) from error
            if time.monotonic() >= deadline:
                raise _locked(path, error, wait) from error
            time.sleep(0.1)


def _check_engine(engine: str) -> None:
    if engine not in get_args(Engine):
        raise SettingError(f"There is no engine {engine!r}. Choose from {', '.join(get_args(Engine))}.")


def _locked(path: str, error: Exception, wait: float) -> DatabaseError:
    holder = re.search(r"held in (.*?\(PID \d+\)(?: by user [^\s.]+)?)", str(error))
    return DatabaseError(
        f'Database "{path}" is locked by {holder[1] if holder else "another process"}'
        f"{f', after a wait of {wait:g} s' if wait else ''}. "
        "Close it there, or let readers use a snapshot from dq publish."
    )


def _unreadable(path: str, error: Exception) -> DatabaseError:
    cause = str(error).splitlines()[0].split(": ", 1)[-1]
    return DatabaseError(
        f'Cannot open database "{path}": {cause}\nCheck the path, or restore the file from a backup.'
    )
