"""SQLAlchemy engines whose every connection is a plugin connection."""

import threading
from typing import Any

import duckdb
import sqlalchemy
from duckdb_sqlalchemy import ConnectionWrapper
from sqlalchemy import event
from sqlalchemy.engine import Dialect
from sqlalchemy.pool import ConnectionPoolEntry

from dq_plugin.catalog import shadows
from dq_plugin.catalog.connection import connect
from dq_plugin.db.errors import SettingError
from dq_plugin.db.fetching import value

_opening = threading.Lock()


def create_engine(
    url: str | sqlalchemy.URL, *, engine: shadows.Engine = "auto", **options: Any
) -> sqlalchemy.Engine:
    """Create a SQLAlchemy engine for `duckdb:///FILE`. `connection.info["duckdb"]` is DuckDB's connection.

    Args:
        url: Its query holds DuckDB settings: `duckdb:///bank.duckdb?threads=2`.
        engine: See `enable`.
        options: As for `sqlalchemy.create_engine`. `connect_args` are those of `connect`.
    """
    if "://" not in str(url) or sqlalchemy.make_url(url).get_backend_name() != "duckdb":
        raise SettingError("create_engine takes a DuckDB URL, such as duckdb:///bank.duckdb.")
    made = sqlalchemy.create_engine(url, **options)

    # The dialect's own connections carry a setting that would refuse `dq.connect` to the same file.
    @event.listens_for(made, "do_connect")
    def open_connection(
        dialect: Dialect, entry: ConnectionPoolEntry, positional: Any, given: dict[str, Any]
    ) -> ConnectionWrapper:
        arguments: dict[str, Any] = given | {"database": given.get("database") or ":memory:"}
        arguments["config"] = arguments.pop("url_config", {}) | given.get("config", {})
        # Two connections that both install the macros would conflict.
        with _opening:
            con = connect(engine=engine, **arguments)
        entry.info.update(duckdb=con, dq_models=_active(con))
        return ConnectionWrapper(con)

    event.listen(made, "checkout", _follow_models)
    return made


def _follow_models(wrapper: ConnectionWrapper, entry: ConnectionPoolEntry, proxy: Any) -> None:
    """A pooled connection may be older than a model, which it would then run as slow SQL, or not at all."""
    con = entry.info["duckdb"]
    try:
        active = _active(con)
    except duckdb.ConnectionException as closed:
        raise sqlalchemy.exc.DisconnectionError(str(closed)) from closed
    if active != entry.info["dq_models"]:
        shadows.refresh(con)
        entry.info["dq_models"] = active


def _active(con: duckdb.DuckDBPyConnection) -> Any:
    return value(con, "SELECT list(digest ORDER BY digest) FROM dq_models WHERE active")
