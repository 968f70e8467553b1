"""From a file to a database with its scan, and a report, in one call."""

import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from dq_plugin.catalog.connection import connect
from dq_plugin.db import NO_DOWNLOADS
from dq_plugin.db.files import new_files, require_new
from dq_plugin.db.urls import is_url
from dq_plugin.loading import Loaded, destinations, load, load_as_found
from dq_plugin.loading.extracts import Extract
from dq_plugin.loading.sources import check_file
from dq_plugin.reporting import page
from dq_plugin.scanning import Scan, scan


@dataclass(frozen=True)
class ScannedFile:
    """What `scan_file` found and made. `is_renamed` says that the usual names were taken."""

    scan: Scan
    loaded: Loaded
    database: Path
    report: Path
    is_renamed: bool


def scan_file(
    file: str | os.PathLike[str],
    *,
    key: str | None = None,
    name: str | None = None,
    exclude: Sequence[str] = (),
    where: str | None = None,
    checks: str | os.PathLike[str] | None = None,
    report: str | os.PathLike[str] | None = None,
    rows: int = 0,
    progress: Callable[[str], None] = lambda step: None,
    **reading: Any,
) -> ScannedFile:
    """Load a file into a new database, scan it, and write a report. A failure leaves none of them.

    For `claims.csv` they are `claims.duckdb`, with the table `claims`, and `claims.html`. They go beside the
    file, or into the current folder if that one may not be written. Nothing is replaced: if a name is taken,
    they are `claims-2.duckdb` and `claims-2.html`. Their permissions are no wider than the file's.

    `file` may be a database's URL, with `source_table` or `query`. They are then named after that table, or
    `query`, go into the current folder, and only their owner can read them.

    The result has `scan`, `loaded`, and the paths `database` and `report`.

    Args:
        key, name, exclude, where, checks, progress: As for `scan`.
        report: A new file for the report.
        rows: As for `report`.
        reading: The settings of `load`, such as `encoding` and `sheet`.
    """
    if is_url(file):
        extract = Extract(file, reading.get("source_table"), reading.get("query"))
        read, original, folder = partial(load, file=file), None, Path()
        # With a suffix, the part after a schema's dot is not taken for one.
        path = Path(f"{(extract.table or 'query').replace('/', '_')}.csv")
    else:
        check_file(path := Path(file).expanduser())
        read, original = partial(load_as_found, file=path), path if path.is_file() else None
        folder = destinations.folder_for(path)
    page.check_rows(rows)
    usual = destinations.stem(path)
    # DuckDB would replay another database's log that had the new one's name.
    stem = destinations.free_stem(folder, usual, [".duckdb", ".duckdb.wal", *[".html"] * (report is None)])
    targets = [
        folder / f"{stem}.duckdb",
        folder / f"{stem}.html" if report is None else Path(report).expanduser(),
    ]
    targets += [] if checks is None else [Path(checks).expanduser()]
    require_new(*targets)
    with (
        new_files(original, targets) as (database, html, *toml),
        connect(database, config=NO_DOWNLOADS) as con,
    ):
        progress("Loading the rows")
        loaded = read(con, destinations.table_name(con, path), **reading)
        found = scan(
            con,
            loaded.table,
            key=key,
            name=name,
            exclude=exclude,
            where=where,
            checks=database.with_suffix(".toml") if toml else None,
            progress=progress,
        )
        progress("Writing the report")
        # Outside the database's private folder, they would be taken for secrets and made the owner's only.
        shutil.move(page.report(con, database.with_suffix(".html"), rows=rows), html)
        if toml:
            shutil.move(database.with_suffix(".toml"), toml[0])
        # Closing would do this too, but only if no cursor were open, and it would hide a full disk.
        con.execute("CHECKPOINT")
    return ScannedFile(found, loaded, targets[0], targets[1], stem != usual)
