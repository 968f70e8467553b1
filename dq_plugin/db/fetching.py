"""Small exchanges with a connection."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from duckdb import DuckDBPyConnection, Error


def row(con: DuckDBPyConnection, query: str) -> tuple[Any, ...]:
    """The only row of a query. It is fetched to the end, as an open result would block what follows."""
    (found,) = con.execute(query).fetchall()
    return found


def value(con: DuckDBPyConnection, query: str) -> Any:
    """The only value of a query."""
    return row(con, query)[0]


def first_column(con: DuckDBPyConnection, query: str, *parameters: Any) -> list[Any]:
    """The first value of each of a query's rows."""
    return [found[0] for found in con.execute(query, parameters).fetchall()]


def has_rows(con: DuckDBPyConnection, rows: str) -> bool:
    """Whether there is any row in `rows`, which is what follows FROM."""
    return bool(con.execute(f"SELECT 1 FROM {rows} LIMIT 1").fetchall())


def column_types(con: DuckDBPyConnection, relation: str) -> dict[str, str]:
    """The SQL type of each column of a relation, whose name is quoted already."""
    return {name: type for name, type, *_ in con.execute(f"DESCRIBE FROM {relation}").fetchall()}


@contextmanager
def arrow_view(con: DuckDBPyConnection, name: str, table: Any) -> Iterator[None]:
    """Let SQL read an Arrow table by a name, for the length of the block."""
    con.register(name, table)
    try:
        yield
    finally:
        # In a transaction that has failed, the view goes with the rollback.
        with suppress(Error):
            con.unregister(name)


@contextmanager
def temporary(con: DuckDBPyConnection, name: str, body: str, kind: str = "TABLE") -> Iterator[None]:
    """A TEMP table or view, for the length of the block. `body` is what follows the name in CREATE."""
    con.execute(f"CREATE TEMP {kind} {name} {body}")
    try:
        yield
    finally:
        with suppress(Error):  # As in `arrow_view`.
            con.execute(f"DROP {kind} temp.{name}")
