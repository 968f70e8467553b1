"""The reviewers' round trip: failing rows go out to a spreadsheet, and verdicts come back."""

import codecs
import hashlib
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb

from dq_plugin.auditing import history, verdicts
from dq_plugin.auditing.checks import refuse_unknown
from dq_plugin.catalog.connection import enable
from dq_plugin.db import sqlfiles
from dq_plugin.db.connections import require_writable
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.files import new_file
from dq_plugin.db.quoting import identifier, literals
from dq_plugin.db.spreadsheets import restored, safe_for_spreadsheets
from dq_plugin.db.transactions import transaction
from dq_plugin.db.wording import counted
from dq_plugin.loading import Options
from dq_plugin.loading.cells import Cells, read_cells, staging
from dq_plugin.training import settings

_COLUMNS = ("check_name", "key", "verdict", "reviewer", "note", "dq_row")
_SEPARATOR = settings.Allowed('"," or ";"', settings.one_of(",", ";").holds)
_VERDICTS = ("cleared", "confirmed")


@dataclass(frozen=True)
class Imported:
    """How many verdicts of each kind a file held, and what the user should know of them."""

    cleared: int
    confirmed: int
    notes: list[str]

    def __str__(self) -> str:
        total = counted(self.cleared + self.confirmed, "verdict")
        return "\n".join(
            [f"Imported {total}: {self.cleared:,} cleared, {self.confirmed:,} confirmed.", *self.notes]
        )


@with_default_settings
def export_failures(
    con: duckdb.DuckDBPyConnection,
    file: str | Path,
    *,
    run: int | None = None,
    only: str | Sequence[str] = (),
    separator: str = ",",
    replace: bool = False,
) -> int:
    """Write a run's failing rows as CSV, with columns for the reviewers' verdicts. Returns the row count.

    Args:
        run: A `run_id`. The default is the latest.
        only: The checks to write. The default is all.
        separator: "," or ";", whichever the reviewers' spreadsheet expects.
        replace: Replace an existing file, which may hold verdicts that were never imported.
    """
    path = Path(file)
    settings.check({"separator": separator}, {"separator": _SEPARATOR}, "--")
    if path.suffix.lower() != ".csv":
        raise SettingError(f"Failing rows are written as CSV, so {path} must end in .csv.")
    if path.exists() and not replace:
        raise SettingError(f"{path} exists, and may hold verdicts. Pick another name, or add --replace.")
    run_id, checks = history.checks_of_run(enable(con), run)
    only = [only] if isinstance(only, str) else only
    refuse_unknown(only, checks, f"Run {run_id} has no check")
    which = {"run": run_id, "checks": literals(only or checks)}
    fields = [name for (name,) in con.execute(sqlfiles.query("auditing/failure_fields", **which)).fetchall()]
    cells = "".join(
        f", texts[{i}] AS {identifier(f'record.{name}' if _heading(name) in _COLUMNS else name)}"
        for i, name in enumerate(fields, start=1)
    )
    pointers = literals(map(_pointer, fields))
    stored = verdicts.stored_rows(con, [(run_id, check) for check in dict.fromkeys(only or checks)])
    parts = {"pointers": pointers, "cells": cells, "rows": stored, "verdicts": verdicts.tied(con)}
    rows = con.sql(sqlfiles.query("auditing/failures_to_review", **parts))
    with new_file(con, path) as marked:
        plain = marked.with_name("plain")
        safe_for_spreadsheets(rows).write_csv(str(plain), header=True, sep=separator)
        with plain.open("rb") as source, marked.open("wb") as out:
            # The byte-order mark is how Excel knows UTF-8.
            out.write(codecs.BOM_UTF8)
            shutil.copyfileobj(source, out)
    return len(rows)


@with_default_settings
def import_verdicts(
    con: duckdb.DuckDBPyConnection,
    file: str | Path,
    *,
    encoding: str = "utf-8",
    sheet: str | None = None,
    separator: str | None = None,
    header: int | None = None,
    footer: int | None = None,
    run: int | None = None,
) -> Imported:
    """Store the verdicts in a CSV or .xlsx file, all or none. A later verdict replaces an earlier one.

    The file has the columns `check_name`, `key` and `verdict`, and may have `reviewer` and `note`. A row with
    no verdict is not reviewed yet. Its `dq_row`, from `export_failures`, says which failing row a verdict
    is for. Without that, it is for the rows of its key in `run`, by default the last run before the file was
    saved that had the key. The other keyword arguments are those of `load`.
    """
    path = Path(file)
    require_writable(enable(con))
    with history.WRITING, transaction(con), staging(con):
        cells = read_cells(con, path, Options(encoding, sheet, separator, header, footer))
        given = _verdicts(con, path, cells)
        history.create_tables(con)
        run = None if run is None else history.checks_of_run(con, run)[0]
        strays = verdicts.store(con, given, run, path.expanduser().stat().st_mtime)
    notes = [
        f'Check "{check}" has no stored failing row for {counted(len(keys), "key")}, such as {min(keys)!r}.'
        for check, keys in sorted(strays.items())
    ]
    cleared = sum(each.verdict == "cleared" for each in given)
    return Imported(cleared, len(given) - cleared, cells.notes + notes)


def _pointer(field: str) -> str:
    """A JSON pointer, in which any name can be written."""
    return "/" + field.replace("~", "~0").replace("/", "~1")


def _heading(name: str) -> str:
    name = name.lower().replace(" ", "_")
    return "check_name" if name == "check" else name


def _verdicts(con: duckdb.DuckDBPyConnection, path: Path, cells: Cells) -> list[verdicts.Verdict]:
    found = {_heading(name): cell for name, cell in reversed(cells.columns.items())}
    for needed in _COLUMNS[:3]:
        if needed not in found:
            raise DataError(f'{path} has no column "{needed}". It needs check_name, key and verdict.')
    picked = ", ".join(found.get(name, "NULL") for name in _COLUMNS)
    statement = f"SELECT number, {picked} FROM temp._dq_cells WHERE {found['verdict']} IS NOT NULL"
    given: dict[tuple[str, str, str | None], verdicts.Verdict] = {}
    for number, *texts in con.execute(statement).fetchall():
        check, key, verdict, reviewer, note, row_id = (text and restored(text) for text in texts)
        where = f"Data row {number:,} of {path}"
        if verdict.lower() not in _VERDICTS:
            raise DataError(f"{where} has the verdict {verdict!r}. Write cleared or confirmed, or nothing.")
        if not check:
            raise DataError(f"{where} has a verdict but no check_name.")
        if not key:
            raise DataError(
                f"{where} has a verdict but no key, so it cannot be stored. Blank that verdict, or, if "
                f'check "{check}" has no key at all, set key = "COLUMN" there and audit again.'
            )
        if re.fullmatch(r"\d[.,]\d+E\+\d+", key):
            raise DataError(f"{where} has the key {key}, which a spreadsheet has rounded. Type it as text.")
        # A data frame may have saved the export's 39 as 39.0. A key that is really 39.0 is in angle brackets.
        key = re.sub(r"^(\d+)[.,]0+$", r"\1", key) if row_id else key
        # The export writes 039 as <039>, and a key that someone typed is bare.
        key = key[1:-1] if key.startswith("<") and key.endswith(">") else key
        row_id, _, digest = (row_id or "").lower().rpartition("-")
        if digest and digest != hashlib.sha256(key.encode()).hexdigest()[:6]:
            raise DataError(
                f"{where} has a dq_row that is not that of its key. Leave both as dq failures wrote them, "
                "and sort only whole rows."
            )
        row = verdicts.Verdict(check, key, verdict.lower(), reviewer, note, row_id or None)
        if given.setdefault((check, key, row.row_id), row).verdict != row.verdict:
            raise DataError(
                f'{where} contradicts an earlier row on key {key} of "{check}". Keep one verdict.'
            )
    return list(given.values())
