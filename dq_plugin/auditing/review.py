"""Failing rows as one plain table: written as CSV, and read back with the reviewers' verdicts."""

import codecs
import hashlib
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import duckdb

from dq_plugin.auditing import history, verdicts
from dq_plugin.auditing.checks import refuse_unknown
from dq_plugin.db import sqlfiles
from dq_plugin.db.errors import DataError
from dq_plugin.db.files import new_file
from dq_plugin.db.quoting import identifier, literals
from dq_plugin.db.spreadsheets import restored, safe_for_spreadsheets
from dq_plugin.db.wording import counted
from dq_plugin.loading import Options
from dq_plugin.loading.cells import Cells, read_cells, staging

_COLUMNS = ("check_name", "key", "verdict", "reviewer", "note", "dq_row")
VERDICTS = ("cleared", "confirmed")


def pick_checks(
    con: duckdb.DuckDBPyConnection, run: int | None, only: Sequence[str]
) -> tuple[int, list[str]]:
    """A run, by default the latest, and its checks, by default all."""
    run_id, checks = history.checks_of_run(con, run)
    refuse_unknown(only, checks, f"Run {run_id} has no check")
    return run_id, list(dict.fromkeys(only or checks))


def write_csv(
    con: duckdb.DuckDBPyConnection, path: Path, run_id: int, checks: Sequence[str], separator: str
) -> int:
    """Write the checks' failing rows, with columns for the verdicts, and count them."""
    which = {"run": run_id, "checks": literals(checks)}
    fields = [name for (name,) in con.execute(sqlfiles.query("auditing/failure_fields", **which)).fetchall()]
    cells = "".join(
        f", texts[{i}] AS {identifier(f'record.{name}' if _heading(name) in _COLUMNS else name)}"
        for i, name in enumerate(fields, start=1)
    )
    pointers = literals(map(_pointer, fields))
    stored = verdicts.stored_rows(con, [(run_id, check) for check in checks])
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


def read_verdicts(
    con: duckdb.DuckDBPyConnection, path: Path, options: Options
) -> tuple[list[verdicts.Verdict], list[str]]:
    """The verdicts in a plain table of check_name, key and verdict, and notes on how it was read."""
    with staging(con):
        cells = read_cells(con, path, options)
        return _verdicts(con, path, cells), cells.notes


def store_verdicts(
    con: duckdb.DuckDBPyConnection, path: Path, given: list[verdicts.Verdict], run: int | None
) -> list[str]:
    """Store a file's verdicts, and give notes on those that match no failing row."""
    history.create_tables(con)
    run = None if run is None else history.checks_of_run(con, run)[0]
    strays = verdicts.store(con, given, run, path.expanduser().stat().st_mtime)
    return [
        f'Check "{check}" has no stored failing row for {counted(len(keys), "key")}, such as {min(keys)!r}.'
        for check, keys in sorted(strays.items())
    ]


def _pointer(field: str) -> str:
    """A JSON pointer, in which any name can be written."""
    return "/" + field.replace("~", "~0").replace("/", "~1")


def _heading(name: str) -> str:
    name = name.lower().replace(" ", "_")
    return "check_name" if name == "check" else name


def _verdicts(con: duckdb.DuckDBPyConnection, path: Path, cells: Cells) -> list[verdicts.Verdict]:
    found = {_heading(name): cell for name, cell in reversed(cells.columns.items())}
    if "dq_row" in found and "reason" in found and "check_name" not in found:
        raise DataError(
            f"{path} seems to be one sheet of a workbook from dq failures, which cannot be read alone. "
            "Save the whole workbook as .xlsx, with its hidden sheet."
        )
    for needed in _COLUMNS[:3]:
        if needed not in found:
            raise DataError(f'{path} has no column "{needed}". It needs check_name, key and verdict.')
    picked = ", ".join(found.get(name, "NULL") for name in _COLUMNS)
    statement = f"SELECT number, {picked} FROM temp._dq_cells WHERE {found['verdict']} IS NOT NULL"
    given: dict[tuple[str, str, str | None], verdicts.Verdict] = {}
    for number, *texts in con.execute(statement).fetchall():
        check, key, verdict, reviewer, note, row_id = (text and restored(text) for text in texts)
        where = f"Data row {number:,} of {path}"
        if verdict.lower() not in VERDICTS:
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
