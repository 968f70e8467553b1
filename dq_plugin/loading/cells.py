"""Read a CSV file or a worksheet into a temporary table of text, with every row accounted for."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import duckdb

from dq_plugin.db import sqlfiles
from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import has_rows, value
from dq_plugin.db.quoting import literal, literals
from dq_plugin.db.wording import counted, listed
from dq_plugin.loading.footers import Summaries
from dq_plugin.loading.layout import MAX_COLUMNS, MAX_ROW_BYTES, TYPED, Layout, excerpt, find_layout
from dq_plugin.loading.markers import is_one_of
from dq_plugin.loading.options import Options
from dq_plugin.loading.quotes import swallowed_lines
from dq_plugin.loading.sources import Source, opened
from dq_plugin.loading.text import copy_text, cut_footer, sql_path
from dq_plugin.loading.workbook import copy_sheet

_END = "\uffff"
MAY_COMPOSE = "\u0300-\u03ff\u0483-\u200f\u2028-\u209f\u20c0-\u4dff\ua000-\U0010ffff"
"""The characters that normalising may change, as ranges: not Latin, Cyrillic or Chinese letters."""


@dataclass(frozen=True)
class Cells:
    """A file's rows of data in the temporary table `_dq_cells`: trimmed text, or NULL for an empty cell."""

    columns: dict[str, str]  # the file's name for a column -> the table's
    rows: int
    separator: str
    typed: bool  # from a workbook
    notes: list[str]

    def spelling(self, cell: str) -> str:
        """The table's column to parse. In a workbook's, no number reads two ways."""
        return f"typed_{cell}" if self.typed else cell


@dataclass(frozen=True)
class Text:
    """A table as CSV in UTF-8. `path` is the user's file, which `file` may be a copy of."""

    path: Path
    file: IO[bytes]
    notes: list[str]
    is_sheet: bool = False
    footer: str = ""  # what was cut off its end

    def layout(self, options: Options) -> Layout:
        return find_layout(
            self.file, str(self.path), replace(options, separator=",") if self.is_sheet else options
        )


@dataclass(frozen=True)
class Example:
    """A cell that a message shows."""

    row: int
    text: str

    def __str__(self) -> str:
        return f"{self.text[:60]!r} (data row {self.row:,})"


class _TooManyFields(DataError):
    """A row has more fields than there are columns to take them."""


@contextmanager
def staging(con: duckdb.DuckDBPyConnection, table: str = "_dq_cells") -> Iterator[None]:
    """Drop a temporary table when the block ends."""
    try:
        yield
    finally:
        # In an aborted transaction this fails, and the rollback takes the table away.
        with suppress(duckdb.Error):
            con.execute(f"DROP TABLE IF EXISTS temp.{table}")


def read_cells(con: duckdb.DuckDBPyConnection, path: Path, options: Options) -> Cells:
    """Fill `_dq_cells`, within `staging`."""
    with opened(path) as source:
        if source.format not in ("csv", "workbook"):
            raise DataError(f"{path} is no CSV or .xlsx file. Save it as one.")
        return stage_cells(con, source, options)


def stage_cells(
    con: duckdb.DuckDBPyConnection, source: Source, options: Options, *, ragged: str | None = None
) -> Cells:
    """`read_cells` for a file that is open already.

    With `ragged`, which needs no transaction to be open, a row with too few or too many fields is moved to a
    temporary table of that name. Its column `line` has all its fields.
    """
    with copied(source, options) as text:
        return stage_text(con, text, text.layout(options), options, ragged=ragged)


@contextmanager
def copied(source: Source, options: Options) -> Iterator[Text]:
    """A CSV file or a sheet, with one kind of line end and without its footer."""
    is_sheet, notes = source.format == "workbook", [*source.notes]
    with TemporaryFile() as copy:
        if is_sheet:
            notes += copy_sheet(source, options.sheet, copy)
        else:
            copy_text(source, options.encoding, copy)
        footer = cut_footer(copy, options.footer) if options.footer else ""
        yield Text(source.path, copy, notes, is_sheet, footer)


def stage_text(
    con: duckdb.DuckDBPyConnection,
    text: Text,
    layout: Layout,
    options: Options,
    as_found: bool = False,
    *,
    ragged: str | None = None,
) -> Cells:
    """`stage_cells` for a copy, which is written to. `as_found` is for `load_as_found`."""
    path, copy, is_sheet, notes = text.path, text.file, text.is_sheet, [*text.notes]
    end = copy.seek(0, os.SEEK_END)
    while True:
        try:
            rows = _stage(con, copy, path, layout, _values(layout, is_sheet, options.null or ()))
            break
        except _TooManyFields:
            if not ragged or layout.widest > MAX_COLUMNS:
                raise
            copy.truncate(end)
            layout = replace(layout, widest=2 * layout.widest)
    if not (is_sheet or options.multiline):
        notes += _check_quotes(con, text, layout, as_found)
    notes += Summaries(con, path, layout, options, rows, is_sheet, as_found).settle(text.footer)
    rows = value(con, "SELECT count(*) FROM temp._dq_cells")
    if ragged:
        _move_ragged(con, layout, ragged, "false" if is_sheet else f"fields <> {layout.fields}")
    elif not is_sheet:
        notes += _check_lengths(con, path, layout, rows, options.footer or 0, as_found)
    if layout.titles and options.header is None:
        notes.append(f"Skipped above the header: {excerpt(layout.titles)}. --header picks another row.")
    columns = _name_columns(con, path, layout, options, notes, as_found)
    return Cells(columns, rows, layout.separator, is_sheet, notes)


def first_cell(con: duckdb.DuckDBPyConnection, cell: str, condition: str = "true") -> Example | None:
    """The first cell in a column of `_dq_cells` that meets a condition, markers such as NA apart."""
    wanted = f"CASE WHEN {condition} THEN NOT {is_one_of(cell)} END"
    found = con.execute(f"SELECT number, {cell} FROM temp._dq_cells WHERE {wanted} LIMIT 1").fetchall()
    return Example(*found[0]) if found else None


def trimmed(cell: str) -> str:
    """SQL for a field without the spaces around it, or NULL if that leaves nothing."""
    # trim() decodes every character, so ASCII text with no space at either end is spared it.
    is_bare = f"{cell} >= '!' AND NOT suffix({cell}, ' ') AND strlen({cell}) = length({cell})"
    return f"CASE WHEN {is_bare} THEN {cell} ELSE nullif(trim({cell}), '') END"


def composed(cell: str) -> str:
    """SQL for a text in Unicode's normal form C."""
    # Normalising is slow for all but ASCII.
    is_stable = f"strlen({cell}) = length({cell}) OR NOT regexp_matches({cell}, '[{MAY_COMPOSE}]')"
    return f"CASE WHEN {is_stable} THEN {cell} ELSE nfc_normalize({cell}) END"


def _cells(layout: Layout) -> list[str]:
    # One to spare, so that a row that is too long shows.
    return [f"c{i}" for i in range(layout.widest + 1)]


def _values(layout: Layout, is_sheet: bool, null: tuple[str, ...]) -> Iterator[str]:
    """SQL for the columns of `_dq_cells`."""
    for cell in _cells(layout):
        texts, missing = {cell: cell}, is_one_of(cell, null)
        if is_sheet:
            shown, typed = (f"split_part({cell}, '{TYPED}', {part})" for part in (1, -1))
            texts, missing = {cell: shown, f"typed_{cell}": typed}, is_one_of(shown, null)
            # Whatever its format shows, -999.00 is the number -999.
            number = f"try_cast(split_part({cell}, '{TYPED}', 2) AS DOUBLE)"
            missing += f" OR list_contains(try_cast({literals(null)} AS DOUBLE[]), {number})"
        for name, text in texts.items():
            kept = f"CASE WHEN {missing} THEN NULL ELSE {text} END" if null else text
            yield f"{kept} AS {name}"


def _stage(
    con: duckdb.DuckDBPyConnection, copy: IO[bytes], path: Path, layout: Layout, values: Iterator[str]
) -> int:
    """Fill `_dq_cells`, and count its rows."""
    # DuckDB's reader drops whatever follows a quote that never closes, so a last row has to prove the end.
    copy.seek(0, os.SEEK_END)
    copy.write(f"\n{_END}\n".encode())
    cells = _cells(layout)
    statement = sqlfiles.query(
        "loading/stage_cells",
        path=sql_path(copy),
        values=", ".join(values),
        separator=literal(layout.separator),
        columns=", ".join(f"{cell}: 'VARCHAR'" for cell in cells),
        cells=", ".join(cells),
        lengths=" ".join(f"WHEN c{i} IS NOT NULL THEN {i + 1}" for i in reversed(range(len(cells)))),
        trimmed=trimmed("COLUMNS(*)"),
        max_row_bytes=MAX_ROW_BYTES,
        skipped=layout.skipped,
    )
    try:
        con.execute(statement)
    except duckdb.InvalidInputException as error:
        found = re.search(r"on Line: (\d+)", str(error))
        kind = _TooManyFields if "Expected Number of Columns" in str(error) else DataError
        if kind is _TooManyFields:
            fault = "has more fields than the header. Put quotes around a value that holds the separator"
        elif "unterminated quote" in str(error):
            fault = 'has a stray quote. Inside a quoted value, write " as ""'
        elif "Maximum line size" in str(error):
            fault = f"is longer than the limit of {MAX_ROW_BYTES:,} bytes. Look for a quote that never closes"
        else:
            raise
        raise kind(f"{f'Line {found[1]}' if found else 'A line'} of {path} {fault}.") from None
    last = value(con, "SELECT coalesce(max(number), 0) FROM temp._dq_cells")
    if not value(con, f"DELETE FROM temp._dq_cells WHERE number = {last} AND c0 = {literal(_END)}"):
        whole = value(
            con, f"SELECT count(*) FROM temp._dq_cells WHERE number < {last} OR fields >= {layout.fields}"
        )
        raise DataError(
            f"Data row {whole + 1:,} of {path} opens a quote that never closes. Close or remove it."
        )
    return int(last) - 1


def _check_quotes(con: duckdb.DuckDBPyConnection, text: Text, layout: Layout, as_found: bool) -> list[str]:
    """Refuse a cell that has taken in rows. As found, it gets a note."""
    if not (lines := swallowed_lines(con, text.file, layout)):
        return []
    fault = (
        f"Line {lines[0]:,} of {text.path} opens a quote that closes on line {lines[1]:,}. "
        "These lines look like rows, but the quotes make them one value."
    )
    if as_found:
        return [fault]
    raise DataError(f"{fault}\nRemove the stray quotes, or add --multiline if it is one value.")


def _move_ragged(con: duckdb.DuckDBPyConnection, layout: Layout, table: str, is_ragged: str) -> None:
    statement = sqlfiles.query(
        "loading/move_ragged",
        table=table,
        cells=", ".join(_cells(layout)),
        separator=literal(layout.separator),
        is_ragged=is_ragged,
    )
    con.execute(statement)


def _check_lengths(
    con: duckdb.DuckDBPyConnection, path: Path, layout: Layout, rows: int, footer: int, as_found: bool
) -> list[str]:
    """Refuse a row with too few or too many fields, as its values would land in the wrong columns.

    As found, such rows are kept with a note, unless they are so many that the layout must be wrong.
    """
    ragged = f"FROM temp._dq_cells WHERE fields <> {layout.fields}"
    for number, fields, *texts in con.execute(f"{ragged} LIMIT 1").fetchall():
        count = value(con, f"SELECT count(*) {ragged}")
        if as_found and count < rows / 2:
            return [
                f"Kept {counted(count, 'row')} with more or fewer than {layout.fields} fields, first "
                f"data row {number:,}. Values there may be in the wrong columns."
            ]
        remedy = f"Give it {layout.fields} fields"
        if count == rows:
            remedy = "Give every row as many fields as the header, or see --header and --separator"
        elif not has_rows(con, f"temp._dq_cells WHERE number > {number} AND fields = {layout.fields}"):
            remedy += f", or leave out the end of the file with --footer {footer + count}"
        raise DataError(
            f"Data row {number:,} of {path} ({excerpt(texts)}) has {counted(fields, 'field')}, "
            f"not {layout.fields}.\n{remedy}.{layout.other_header()}"
        )
    return []


def _name_columns(
    con: duckdb.DuckDBPyConnection,
    path: Path,
    layout: Layout,
    options: Options,
    notes: list[str],
    as_found: bool,
) -> dict[str, str]:
    """Give each column a name of its own, and leave out those with neither a name nor a value."""
    cells = _cells(layout)
    given = [" ".join(name.split()) for name in layout.names] + [""] * len(cells)
    reserved = {name.lower() for name in given}
    taken: set[str] = set()
    columns: dict[str, str] = {}
    renamed = []
    for position, (cell, name) in enumerate(zip(cells, given, strict=False), start=1):
        if not name and not value(con, f"SELECT count({cell}) FROM temp._dq_cells"):
            continue
        is_stray = not name and columns and options.header is None
        if is_stray and not as_found:
            raise DataError(
                f"Column {position} of {path} has values, but no name in the header "
                f"({excerpt(layout.names)}).\nName it, or say which row has the names. "
                f"With --header {layout.header}, it is called column{position}." + layout.other_header()
            )
        unique = stem = name or f"column{position}"
        repeat = 1
        while unique.lower() in taken or (unique != name and unique.lower() in reserved):
            repeat += 1
            unique = f"{stem}_{repeat}"
        if name and unique != name:
            renamed.append(f'"{unique}"')
        if is_stray:
            notes.append(f'Column {position} has values, but no name in the header. It is called "{unique}".')
        taken.add(unique.lower())
        columns[unique] = cell
    if renamed:
        notes.append(f"Repeated names got a suffix: {listed(renamed, 5)}.")
    return columns
