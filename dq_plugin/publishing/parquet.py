"""The Parquet form: each publish adds a numbered folder of files, and the snapshot's views pick the lowest.

A process that holds a DuckDB file never sees its replacement, but a view looks for its Parquet files at each
query. No path is used twice, as a reader could then pair an old footer with new pages.
"""

import glob
import hashlib
import re
import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path

from duckdb import DuckDBPyConnection

from dq_plugin.db.errors import SettingError
from dq_plugin.db.fetching import column_types, value
from dq_plugin.db.files import Access, flush
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.sqlfiles import query
from dq_plugin.publishing.contents import STAMP, Casts, Item, swap_types

GRACE = 2.0
"""Seconds for which a replaced publish stays, so that queries that have chosen its files can open them."""

_NUMBER = "[0-9]" * 16
_INEXACT_IN_PARQUET = "U?HUGEINT|BIGNUM|BIT|INTERVAL|TIME_NS|TIME WITH TIME ZONE"


class ParquetFolder:
    """The folder `SNAPSHOT.parquet`. The new files are gathered in the folder `work`."""

    def __init__(self, target: Path, work: Path) -> None:
        self.folder = target.with_name(f"{target.name}.parquet")
        self._earlier = sorted(path.parent for path in self.folder.glob(f"{_NUMBER}/{_file_name(STAMP)}"))
        self._new = work / "files"
        self._new.mkdir()
        self._views: dict[Item, str] = {}

    def check_free(self) -> None:
        if set(self.folder.glob("[!.]*")) - set(self._earlier) or self.folder.is_file():
            raise SettingError(
                f'"{self.folder}" exists and is not a snapshot\'s folder, so it stays. Give another path.'
            )

    def write(self, con: DuckDBPyConnection, item: Item, rows: str, columns: Casts) -> int:
        """Add a relation to the new files, and return its count of rows."""
        stored = {
            name: identifier("_dq_filename" if name.lower() == "filename" else name) for name in columns
        }
        written = (
            f"{expression}::{swap_types(type, _INEXACT_IN_PARQUET, 'VARCHAR')} AS {stored[name]}"
            for name, (expression, type) in columns.items()
        )
        file = _file_name(item)
        path = str(self._new / file)
        count = int(value(con, f"COPY (SELECT {', '.join(written)} FROM {rows}) TO {literal(path)}"))

        kinds = column_types(con, f"read_parquet({literal(glob.escape(path))}, hive_partitioning = false)")
        read, collations = [], _collations(con, rows, columns)
        for (name, (_, type)), kind in zip(columns.items(), kinds.values(), strict=True):
            cell = f"_dq_t.{stored[name]}"
            # A later publish may bring another type, which a cast to anything but text could round.
            # DuckDB cannot store a view that names a geometry's coordinate system.
            if type != "VARCHAR" and "GEOMETRY(" not in kind:
                problem = literal(
                    f'"{name}" of "{item.label}" has a new type. Connect to the snapshot again.'
                )
                cell = f"CASE typeof({cell}) WHEN typeof(NULL::{kind}) THEN {cell} ELSE error({problem}) END"
            read.append(f"{cell}::{type}{collations.get(name, '')} AS {identifier(name)}")
        files = literal(f"{glob.escape(str(self.folder))}/{_NUMBER}/{file}")
        self._views[item] = query("publishing/parquet_view", columns=", ".join(read), files=files)
        return count

    def release(self, con: DuckDBPyConnection, snapshot: str, access: Access) -> None:
        """Show the new files to readers in one step, and give the database `snapshot` its views."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        for path in (*self._new.iterdir(), self._new, self.folder):
            access.apply(path)
            flush(path)
        # Numbers count down, since DuckDB plans a query by the footer of the file that sorts first.
        number = int(self._earlier[0].name) - 1 if self._earlier else 8 * 10**15 + secrets.randbelow(10**15)
        self._new.rename(self.folder / str(number))
        flush(self.folder)
        for item, select in self._views.items():
            con.execute(f"CREATE VIEW {item.path(snapshot)} AS {select}")

    def prune(self) -> None:
        """Delete the earlier publishes, which may hold what is no longer to be seen."""
        time.sleep(GRACE if self._earlier else 0)
        for folder in self._earlier:
            # It leaves in one step. A publish that began meanwhile may have taken it already.
            with suppress(FileNotFoundError):
                folder.rename(self.folder / f".{folder.name}")
        for folder in list(self.folder.glob(f".{_NUMBER}")):
            with suppress(FileNotFoundError):
                shutil.rmtree(folder)
        if self._earlier and not any(self.folder.iterdir()):
            self.folder.rmdir()


def _collations(con: DuckDBPyConnection, rows: str, columns: Casts) -> dict[str, str]:
    """The COLLATE clause of each column that has one. DuckDB shows it only in a table's definition."""
    names = [name for name, (_, type) in columns.items() if type == "VARCHAR"]
    if not names:
        return {}
    cells = ", ".join(f"{columns[name][0]} AS c{place}" for place, name in enumerate(names))
    con.execute(f"CREATE OR REPLACE TEMP TABLE _dq_text AS SELECT {cells} FROM {rows} LIMIT 0")
    table = value(con, "SELECT sql FROM duckdb_tables() WHERE temporary AND table_name = '_dq_text'")
    found = re.findall(r"\bc(\d+) VARCHAR( COLLATE [^,)]+)", table)
    return {names[int(place)]: clause for place, clause in found}


def _file_name(item: Item) -> str:
    """A name that is safe in any file system and pattern, and still tells what the file holds."""
    digest = hashlib.sha256(identifier(item.schema, item.name).encode()).hexdigest()[:12]
    return f"{re.sub(r'[^A-Za-z0-9_]+', '_', item.label)[:60]}-{digest}.parquet"
