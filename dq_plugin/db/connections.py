"""Open a database file, and find out where a connection is."""

import os
import re
import time
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from dq_plugin.db.errors import DatabaseError, SettingError
from dq_plugin.db.fetching import row, value
from dq_plugin.db.quoting import identifier
from dq_plugin.db.wording import cause, without_secrets

STORAGE_VERSION = "v1.4.0"
"""New files are written for DuckDB 1.4, which BI drivers still ship."""
DATABASE_MARK = rb".{8}DUCK..\0\0"
"""A checksum, the name, and the storage version, which is 999 in a file that DuckDB 2 made by itself."""


def open_database(
    database: str | os.PathLike[str],
    *,
    read_only: bool = False,
    config: dict[str, Any] | None = None,
    wait: float = 0,
    alone: bool = False,
) -> duckdb.DuckDBPyConnection:
    """Open or create a database without installing anything. `alone` says that nobody else will open it."""
    path = os.path.expanduser(database)  # noqa: PTH111 (Path would rewrite names such as "" and "md:x")
    if not read_only or path != without_secrets(path):  # DuckDB can read a public file from the web.
        refuse_url(path)
    config = config or {}
    deadline = time.monotonic() + wait
    while True:
        try:
            if not (read_only or path == "" or path.startswith(":") or Path(path).exists()):
                # The setting is given once, at creation. Kept on, it would refuse other connections.
                new = duckdb.connect(path, config={"storage_compatibility_version": STORAGE_VERSION} | config)
                if alone:
                    return new
                new.close()
            return duckdb.connect(path, read_only=read_only, config=config)
        except (duckdb.IOException, duckdb.SerializationException, duckdb.InternalException) as error:
            if "Could not set lock" not in str(error):
                raise _unreadable(path, error) from error
            if time.monotonic() >= deadline:
                raise _locked(path, error, wait) from error
            time.sleep(0.1)


def refuse_url(path: str | os.PathLike[str]) -> None:
    """Refuse an address that was given for a file, and show none of it: any part may be a secret."""
    text = os.fspath(path)
    # Path() turns :// into :/, and one letter before it is a Windows drive.
    scheme = re.match(r"[A-Za-z][\w+.:-]+:(?=/)", text)
    if (scheme or text != without_secrets(text)) and not os.path.exists(text):  # noqa: PTH110 (may be too long)
        shown = f"{scheme[0]}//***" if scheme else "***"
        raise SettingError(f'"{shown}" is an address, not a file. Give the path of a file on this machine.')


def is_database(path: Path) -> bool:
    """Whether a file starts as a DuckDB database does. A pipe is not read."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return re.match(DATABASE_MARK, file.read(16), re.DOTALL) is not None


def use(con: DuckDBPyConnection, database: str) -> None:
    con.execute(f"USE {identifier(database, 'main')}")


def current_file(con: DuckDBPyConnection) -> tuple[str, str | None]:
    """The current database's name, and its path unless it is in memory."""
    return row(
        con, "SELECT database_name, path FROM duckdb_databases() WHERE database_name = current_database()"
    )


def require_writable(con: DuckDBPyConnection) -> None:
    if is_read_only(con):
        raise DatabaseError("The database is open read-only. Connect without read_only to change it.")


def is_read_only(con: DuckDBPyConnection) -> bool:
    return bool(
        value(con, "SELECT readonly FROM duckdb_databases() WHERE database_name = current_database()")
    )


def _locked(path: str, error: Exception, wait: float) -> DatabaseError:
    holder = re.search(r"held in (.*?\(PID \d+\)(?: by user [^\s.]+)?)", str(error))
    return DatabaseError(
        f'Database "{path}" is locked by {holder[1] if holder else "another process"}'
        f"{f', after a wait of {wait:g} s' if wait else ''}. "
        "Close it there, or let readers use a snapshot from dq publish."
    )


def _unreadable(path: str, error: Exception) -> DatabaseError:
    return DatabaseError(
        f'Cannot open database "{path}": {cause(error)}\nCheck the path, or restore the file from a backup.'
    )
