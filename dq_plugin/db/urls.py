"""Connect to another database by its SQLAlchemy URL. No error shows the URL's secrets."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard
from urllib.parse import quote

from dq_plugin.db.connections import refuse_url
from dq_plugin.db.environment import VARIABLE, expanded
from dq_plugin.db.errors import DatabaseError, SettingError
from dq_plugin.db.wording import cause

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection, Dialect, Engine

_FILES = ("sqlite", "duckdb")
_READ_ONLY_TRANSACTIONS = ("postgresql", "mysql", "mariadb", "oracle")
_SECRET_SETTING = re.compile(r"(?i)pass|pwd|token|secret|key|credential|odbc_connect")


def is_url(source: object) -> TypeGuard[str]:
    """Whether a source is a URL, or `${NAME}` for one in the environment. A `Path` never is."""
    return isinstance(source, str) and bool(
        re.match(r"[A-Za-z][\w+]+://", source) or VARIABLE.fullmatch(source)
    )


def read_url(text: str) -> URL:
    """Parse a URL, with each `${NAME}` from the environment. A password there needs no percent-encoding."""
    from sqlalchemy import exc, make_url

    text = expanded(text).strip() if VARIABLE.fullmatch(text) else expanded(text, quote)
    try:
        url = make_url(re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", text))
        url.get_dialect()
    except exc.NoSuchModuleError:
        raise SettingError(
            f'"{url.drivername}://***" is an address, not a file, and SQLAlchemy has no dialect for it. '
            "Give the path of a file on this machine, or install the database's dialect."
        ) from None
    except (exc.ArgumentError, ValueError):
        raise SettingError("Write the URL as DIALECT://USER:PASSWORD@HOST:PORT/DATABASE.") from None
    # The rest of such a password would be taken for the host, and be shown as that.
    if url.password is not None and text.count("@") > 1:
        raise SettingError(
            "The URL has more than one @. Write the others as %40, or use ${NAME} for a password."
        )
    return url


def address(url: URL) -> str:
    """Where a URL leads, without its user, password or settings."""
    return str(url.create(url.get_backend_name(), host=url.host, port=url.port)) + f"/{url.database or ''}"


@contextmanager
def connected(text: str, *, read_only: bool) -> Iterator[Connection]:
    """A connection whose work is rolled back, unless the block commits it."""
    from sqlalchemy import exc

    url = read_url(text)
    engine = _engine(url, read_only)
    try:
        with engine.connect() as connection:
            if read_only and engine.name in _READ_ONLY_TRANSACTIONS:
                connection.exec_driver_sql("SET TRANSACTION READ ONLY")
            yield connection
    except (exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        # Later lines quote the statement, or a row.
        problem = str(getattr(error, "orig", None) or error).partition("\n")[0]
        secrets = [x for name, xs in url.normalized_query.items() if _SECRET_SETTING.search(name) for x in xs]
        for secret in filter(None, [url.password, *secrets]):
            problem = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", problem)
        raise DatabaseError(
            f"Cannot {'read' if read_only else 'write to'} {address(url)}: {cause(problem)}"
        ) from None


def writer(connection: Connection) -> Dialect:
    """The dialect for SQL that is run without parameters, in which a percent sign is not to be doubled."""
    return type(connection.dialect)(paramstyle="named")  # type: ignore[call-arg]


def _engine(url: URL, read_only: bool) -> Engine:
    from sqlalchemy import NullPool, create_engine, exc

    backend, settings = url.get_backend_name(), dict[str, Any]()
    if read_only and backend in _FILES:
        refuse_url(path := Path(url.database or "").expanduser())
        if not path.is_file():
            raise DatabaseError(f'There is no database "{path}". An absolute path follows {backend}:////.')
        if backend == "sqlite":
            settings["creator"] = lambda: sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
        else:
            settings["connect_args"] = {"read_only": True}
    if backend == "postgresql":
        settings["client_encoding"] = "utf8"
    try:
        return create_engine(url, poolclass=NullPool, hide_parameters=True, **settings)
    except ImportError as error:
        extra = 'In the project\'s folder, run: pip install ".[postgres]"'
        remedy = extra if url.get_driver_name() == "psycopg" else "Install it with pip."
        raise SettingError(f"The driver for {url.drivername} is missing: {cause(error)}\n{remedy}") from None
    except (exc.ArgumentError, ValueError, TypeError):
        raise SettingError(f"A setting in the URL of {address(url)} is wrong.") from None
