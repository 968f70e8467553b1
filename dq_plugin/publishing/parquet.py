"""The Parquet form: each publish adds a folder of files, and the snapshot's views pick the newest.

A process that holds a DuckDB file never sees its replacement, but a view looks for its Parquet files at each
query. No file is ever rewritten, as a reader could then pair an old footer with new pages.
"""

import glob
import hashlib
import re
import time
from pathlib import Path

from duckdb import DuckDBPyConnection

from dq_plugin.db.errors import SettingError
from dq_plugin.db.fetching import value
from dq_plugin.db.files import Access, flush
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.sqlfiles import query
from dq_plugin.publishing.contents import STAMP, Columns, Item, swap_types

_END_OF_TIME = 9 * 10**15
"""An edition is named by the microseconds from its start until this moment. The newest so sorts first, and
is the one whose footer DuckDB reads to plan a query, while the oldest may be on its way out."""

_NOTICE = 0.2
"""Seconds from an edition's arrival until it is in force. A query that starts later is sure to find it."""

_EDITION = "[0-9]" * 16
_INEXACT_IN_PARQUET = "U?HUGEINT|BIGNUM|BIT|INTERVAL|TIME WITH TIME ZONE"


class ParquetFolder:
    """The folder `SNAPSHOT.parquet`. A new edition is gathered in the folder `work`."""

    def __init__(self, target: Path, work: Path) -> None:
        self.folder = target.with_name(f"{target.name}.parquet")
        self._work = work
        self._new = work / "edition"
        self._new.mkdir()
        self._views: dict[Item, str] = {}

    def check_free(self) -> None:
        others = set(self.folder.glob("[!.]*")) - set(self._present())
        if others or self.folder.is_file():
            raise SettingError(
                f'"{self.folder}" exists and is not a snapshot\'s folder, so it stays. Give another path.'
            )

    def write(self, con: DuckDBPyConnection, item: Item, rows: str, columns: Columns) -> int:
        """Add a relation to the new edition, and return its count of rows."""
        written, read = [], []
        for name, (expression, type) in columns.items():
            stored = identifier("_dq_filename" if name.lower() == "filename" else name)
            written.append(f"{expression}::{swap_types(type, _INEXACT_IN_PARQUET, 'VARCHAR')} AS {stored}")
            read.append(f"_dq_t.{stored}::{type} AS {identifier(name)}")
        file = _file_name(item)
        self._views[item] = query(
            "publishing/parquet_view",
            columns=", ".join(read),
            files=literal(f"{glob.escape(str(self.folder))}/{_EDITION}/{file}"),
            end_of_time=_END_OF_TIME,
        )
        select = f"SELECT {', '.join(written)} FROM {rows}"
        return int(value(con, f"COPY ({select}) TO {literal(str(self._new / file))}"))

    def release(self, con: DuckDBPyConnection, snapshot: str, access: Access) -> None:
        """Put the new edition in force, and give the database `snapshot` its views."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        for path in (*self._new.iterdir(), self._new, *self.folder.rglob("*"), self.folder):
            access.apply(path)
            flush(path)
        # It must sort first even if the clock has been put back.
        names = [int(edition.name) - 1 for edition in self._present()]
        self._new.rename(self.folder / str(min([_END_OF_TIME - int((time.time() + _NOTICE) * 1e6), *names])))
        flush(self.folder)
        time.sleep(_NOTICE)
        for item, select in self._views.items():
            con.execute(f"CREATE VIEW {item.path(snapshot)} AS {select}")

    def prune(self) -> None:
        """Keep what is published now, and the edition before for the queries that are still reading it."""
        editions, published = self._present(), set(map(_file_name, self._views))
        kept = editions[:2] if published else []
        for edition in editions[len(kept) :]:
            # It leaves in one step, and is deleted with the rest of the work folder.
            edition.rename(self._work / edition.name)
        for file in [file for edition in kept for file in edition.iterdir() if file.name not in published]:
            file.unlink()
        if editions and not any(self.folder.iterdir()):
            self.folder.rmdir()

    def _present(self) -> list[Path]:
        """Newest first."""
        return sorted(path.parent for path in self.folder.glob(f"{_EDITION}/{_file_name(STAMP)}"))


def _file_name(item: Item) -> str:
    """A name that is safe in any file system and pattern, and still tells what the file holds."""
    digest = hashlib.sha256(identifier(item.schema, item.name).encode()).hexdigest()[:12]
    return f"{re.sub(r'[^A-Za-z0-9_]+', '_', item.label)[:60]}-{digest}.parquet"
