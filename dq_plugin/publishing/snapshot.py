"""Write a snapshot beside its place, and swap it in."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from dq_plugin.catalog.connection import separate_connection
from dq_plugin.db.connections import current_file
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import value
from dq_plugin.db.files import Access, new_file
from dq_plugin.db.quoting import identifier
from dq_plugin.db.transactions import transaction
from dq_plugin.db.wording import cause, counted
from dq_plugin.publishing import contents, destination
from dq_plugin.publishing.contents import STAMP, Item
from dq_plugin.publishing.parquet import ParquetFolder


@dataclass(frozen=True)
class Snapshot:
    """What `publish` wrote.

    Attributes:
        published_at: The moment whose data it holds.
        tables: Each table's count of rows.
        parquet: The folder of Parquet files, if the tables are views of those.
    """

    path: Path
    published_at: datetime
    tables: dict[str, int]
    parquet: Path | None

    def __str__(self) -> str:
        lines = {
            name: counted(rows, "row") for name, rows in self.tables.items() if not name.startswith("_dq_")
        }
        if private := len(self.tables) - len(lines):
            lines["_dq_*"] = f"{counted(private, 'table')} that only the functions use"
        width = max(map(len, lines), default=0)
        return "\n".join(
            [
                f"Published {self.path} as of {self.published_at:%Y-%m-%d %H:%M:%S} UTC.",
                *(f"  {name:<{width}}  {size}" for name, size in lines.items()),
                *([f"The rows are in {self.parquet}."] if self.parquet else []),
            ]
        )


@with_default_settings
def publish(
    con: DuckDBPyConnection,
    snapshot: str | os.PathLike[str],
    *,
    only: str | Sequence[str] | None = None,
    parquet: bool = False,
    wait: float = 0,
) -> Snapshot:
    """Write the database's committed data, with each view's rows as a table, to a file for BI tools.

    The file appears whole or not at all, and replaces nothing but an earlier snapshot.

    Args:
        con: Its current database is the source. It may be read-only.
        snapshot: The DuckDB file to write.
        only: The tables and views to publish. Nothing else of the source's goes with them, not even the
            models' functions.
        parquet: Keep the rows in the folder `SNAPSHOT.parquet`, behind views, so that a reader that stays
            connected sees each new publish.
        wait: How many seconds to wait if another process has the earlier snapshot open for writing.
    """
    target = Path(snapshot).expanduser().resolve()
    only = [only] if isinstance(only, str) else only
    source, source_file = current_file(con)
    destination.check_replaceable(con, target, wait)
    with new_file(con, target) as new, separate_connection(con) as cursor:
        files = ParquetFolder(target, new.parent)
        if parquet:
            files.check_free()
        with contents.attached(cursor, str(new)) as database:
            access = Access(source_file, target, new)
            contents.copy_macros(cursor, source, database, everything=only is None)
            with transaction(cursor):
                published_at = value(cursor, "SELECT now()").astimezone(UTC)
                items = contents.choose(cursor, only)
                write = partial(_write, cursor, database, files if parquet else None, enums=only is None)
                tables = {item.label: write(item, item.rows(source)) for item in items}
                write(STAMP, "(SELECT now() AS published_at)")
                contents.write_manifest(cursor, [*items, STAMP], database)
                if parquet:
                    files.release(cursor, database, access)
                contents.copy_comments(cursor, [*items, STAMP], database, parquet=parquet)
            cursor.execute(f"CHECKPOINT {database}")
        # A log left by a client that wrote to the old snapshot would be replayed onto the new one.
        Path(f"{target}.wal").unlink(missing_ok=True)
    files.prune()
    return Snapshot(target, published_at, tables, files.folder if parquet else None)


def _write(
    con: DuckDBPyConnection, snapshot: str, files: ParquetFolder | None, item: Item, rows: str, enums: bool
) -> int:
    """Give the attached database `snapshot` a table, or a view of a new Parquet file, and count its rows."""
    con.execute(f"CREATE SCHEMA IF NOT EXISTS {identifier(snapshot, item.schema)}")
    try:
        columns = contents.portable_columns(con, rows, enums=enums)
        if files and not item.serves_macros:
            return files.write(con, item, rows, columns)
        cells = ", ".join(f"{text} AS {identifier(name)}" for name, (text, _) in columns.items())
        return int(value(con, f"CREATE TABLE {item.path(snapshot)} AS SELECT {cells} FROM {rows}"))
    except (duckdb.ProgrammingError, duckdb.DataError, duckdb.IOException) as error:
        raise DataError(
            f'Cannot publish the {item.kind} "{item.label}": {cause(error)}\n'
            "Fix that, or name the others with --only. Nothing was published."
        ) from error
