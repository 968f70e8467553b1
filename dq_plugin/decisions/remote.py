"""A decision log in another database."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from duckdb import DuckDBPyConnection
from sqlalchemy.schema import CreateColumn

from dq_plugin.db.fetching import arrow_view
from dq_plugin.db.quoting import identifier
from dq_plugin.db.urls import connected
from dq_plugin.decisions.log import MODEL, changed_type, check_key

_BATCH_ROWS = 20_000
_KEY_TEXT = sa.Unicode(255)
"""Some databases index only text of a stated length."""
_TYPES: dict[str, sa.types.TypeEngine[Any]] = {
    "BOOLEAN": sa.Boolean(),
    "INTEGER": sa.Integer(),
    "BIGINT": sa.BigInteger(),
    "DOUBLE": sa.Double(),
    "DATE": sa.Date(),
    "TIMESTAMP": sa.DateTime(),
}
"""The types that every database has. Any other is stored as text, and a list as JSON text."""


@contextmanager
def remote_log(con: DuckDBPyConnection, url: str, name: str) -> Iterator["RemoteLog"]:
    """The log at a URL, whose changes are committed when the block ends."""
    with connected(url, read_only=False) as remote, ExitStack() as stack:
        yield RemoteLog(con, remote, name, stack)
        remote.commit()


class RemoteLog:
    def __init__(self, con: DuckDBPyConnection, remote: sa.Connection, name: str, stack: ExitStack) -> None:
        self._con, self._remote, self.name, self._stack = con, remote, name, stack

    def open(self, key: Sequence[str], columns: Mapping[str, str]) -> None:
        self._key, self._types, unique = key, columns, (*key, MODEL)
        schema, _, name = self.name.rpartition(".")
        wanted = [
            sa.Column(
                x, _TYPES.get(type, _KEY_TEXT if x in unique else sa.UnicodeText()), autoincrement=False
            )
            for x, type in columns.items()
        ]
        primary_key = sa.PrimaryKeyConstraint(*unique)
        self._table = sa.Table(name, sa.MetaData(), *wanted, primary_key, schema=schema or None)
        self._table.create(self._remote, checkfirst=True)

        stored = sa.Table(name, sa.MetaData(), schema=schema or None, autoload_with=self._remote)
        check_key(self.name, stored.primary_key.columns.keys(), key)
        dialect = self._remote.dialect
        for column in wanted:
            if column.name not in stored.columns:
                table = dialect.identifier_preparer.format_table(stored)
                added = CreateColumn(column).compile(dialect=dialect)
                self._remote.exec_driver_sql(f"ALTER TABLE {table} ADD {added}")
            elif column.name in key and column.type.python_type != stored.c[column.name].type.python_type:
                raise changed_type(self.name, column.name, stored.c[column.name].type, columns[column.name])

    def keys(self, model: str) -> str:
        columns = self._table.columns
        select = sa.select(*(columns[name] for name in self._key)).where(columns[MODEL] == model)
        batches = self._remote.execute(select.execution_options(yield_per=_BATCH_ROWS)).partitions()
        found = [pa.table(list(map(list, zip(*rows, strict=True))), list(self._key)) for rows in batches]
        empty = pa.table({name: [] for name in self._key})
        self._stack.enter_context(arrow_view(self._con, "_dq_logged", pa.concat_tables(found or [empty])))
        cells = (f"{identifier(name)}::{self._types[name]} AS {identifier(name)}" for name in self._key)
        return f"(SELECT {', '.join(cells)} FROM _dq_logged)"

    def append(self, select: str) -> int:
        cells = (
            identifier(name) + ("" if type in _TYPES else "::JSON" * type.endswith("[]") + "::VARCHAR")
            for name, type in self._types.items()
        )
        result, added = self._con.execute(f"SELECT {', '.join(cells)} FROM ({select})"), 0
        while rows := result.fetchmany(_BATCH_ROWS):
            self._remote.execute(self._table.insert(), [dict(zip(self._types, x, strict=True)) for x in rows])
            added += len(rows)
        return added
