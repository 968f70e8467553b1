"""Read a CSV file or a worksheet into a temporary table of text, with every row accounted for."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from dq_plugin.db import sqlfiles
from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import value
from dq_plugin.db.quoting import literal
from dq_plugin.db.wording import counted
from dq_plugin.loading.layout import MAX_ROW_BYTES, Layout, find_layout
from dq_plugin.loading.options import Options
from dq_plugin.loading.text import check_file, copy_text, cut_footer
from dq_plugin.loading.workbook import copy_sheet

_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
_END = "\uffff"
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|итого|всего):?", re.IGNORECASE)


@dataclass(frozen=True)
class Cells:
    """A file's rows of data in the temporary table `_dq_cells`: trimmed text, or NULL for an empty cell."""

    columns: dict[str, str]  # the file's name for a column -> the table's
    separator: str
    notes: list[str]


@contextmanager
def staging(con: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """Drop the temporary table `_dq_cells` when the block ends."""
    try:
        yield
    finally:
        # In an aborted transaction this fails, and the rollback takes the table away.
        with suppress(duckdb.Error):
            con.execute("DROP TABLE IF EXISTS temp._dq_cells")


def read_cells(con: duckdb.DuckDBPyConnection, path: Path, options: Options) -> Cells:
    """Fill `_dq_cells`, within `staging`."""
    check_file(path)
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise DataError(f"{path} is a kind of workbook that cannot be read. Save it as .xlsx or CSV.")
    is_sheet = path.suffix.lower() in _WORKBOOKS
    notes: list[str] = []
    with TemporaryDirectory(prefix="dq-") as folder:
        copy = Path(folder, "copy.csv")
        if is_sheet:
            notes += copy_sheet(path, copy, options)
            options = replace(options, separator=",")
        else:
            copy_text(path, copy, options.encoding)
        if options.footer:
            cut_footer(copy, options.footer)
        layout = find_layout(copy, str(path), options)
        _stage(con, copy, path, layout)
    if not is_sheet:
        _check_lengths(con, path, layout)
    if layout.titles and options.header is None:
        notes.append(f"Skipped above the header: {_excerpt(layout.titles)}. --header picks another row.")
    columns = _name_columns(con, path, layout, options, notes)
    if options.footer is None:
        _refuse_total(con, path)
    return Cells(columns, layout.separator, notes)


def _cells(layout: Layout) -> list[str]:
    # One to spare, so that a row that is too long shows.
    return [f"c{i}" for i in range(layout.widest + 1)]


def _stage(con: duckdb.DuckDBPyConnection, copy: Path, path: Path, layout: Layout) -> None:
    # DuckDB's reader drops whatever follows a quote that never closes, so a last row has to prove the end.
    with copy.open("a", encoding="utf-8", newline="") as file:
        file.write(f"\n{_END}\n")
    cells = _cells(layout)
    statement = sqlfiles.query(
        "loading/stage_cells",
        path=literal(str(copy)),
        separator=literal(layout.separator),
        columns=", ".join(f"{cell}: 'VARCHAR'" for cell in cells),
        cells=", ".join(cells),
        lengths=" ".join(f"WHEN c{i} IS NOT NULL THEN {i + 1}" for i in reversed(range(len(cells)))),
        max_row_bytes=MAX_ROW_BYTES,
        skipped=layout.skipped,
    )
    try:
        con.execute(statement)
    except duckdb.InvalidInputException as error:
        found = re.search(r"on Line: (\d+)", str(error))
        if "Expected Number of Columns" in str(error):
            fault = "has more fields than the header. Put quotes around a value that holds the separator"
        elif "unterminated quote" in str(error):
            fault = 'has a stray quote. Inside a quoted value, write " as ""'
        elif "Maximum line size" in str(error):
            fault = f"is longer than the limit of {MAX_ROW_BYTES:,} bytes. Look for a quote that never closes"
        else:
            raise
        raise DataError(f"{f'Line {found[1]}' if found else 'A line'} of {path} {fault}.") from None
    last = value(con, "SELECT coalesce(max(number), 0) FROM temp._dq_cells")
    if not value(con, f"DELETE FROM temp._dq_cells WHERE number = {last} AND c0 = {literal(_END)}"):
        whole = value(
            con, f"SELECT count(*) FROM temp._dq_cells WHERE number < {last} OR fields >= {layout.fields}"
        )
        raise DataError(
            f"Data row {whole + 1:,} of {path} opens a quote that never closes. Close or remove it."
        )


def _check_lengths(con: duckdb.DuckDBPyConnection, path: Path, layout: Layout) -> None:
    """Refuse a row with too few or too many fields, as its values would land in the wrong columns."""
    row = con.execute(sqlfiles.query("loading/first_ragged_row", fields=layout.fields)).fetchone()
    if row is not None:
        number, fields, *texts = row
        raise DataError(
            f"Data row {number:,} of {path} ({_excerpt(texts)}) has {counted(fields, 'field')}, "
            f"not {layout.fields}.\nMend that row, or see --header, --footer and --separator."
        )


def _name_columns(
    con: duckdb.DuckDBPyConnection, path: Path, layout: Layout, options: Options, notes: list[str]
) -> dict[str, str]:
    """Give each column a name of its own, and leave out those with neither a name nor a value."""
    filled = con.execute("SELECT count(COLUMNS('^c')) FROM temp._dq_cells").fetchall()[0]
    given = [" ".join(name.split()) for name in layout.names] + [""] * len(filled)
    reserved = {name.lower() for name in given}
    taken: set[str] = set()
    columns: dict[str, str] = {}
    for position, (cell, name, count) in enumerate(zip(_cells(layout), given, filled, strict=False), start=1):
        if not name and not count:
            continue
        if not name and columns and options.header is None:
            raise DataError(
                f"Column {position} of {path} has values, but no name in the header "
                f"({_excerpt(layout.names)}).\nName it, or say which row has the names, such as --header 1."
            )
        unique = stem = name or f"column{position}"
        repeat = 1
        while unique.lower() in taken or (unique != name and unique.lower() in reserved):
            repeat += 1
            unique = f"{stem}_{repeat}"
        if name and unique != name:
            notes.append(f'Column {position} repeats the name "{name}", so it is called "{unique}".')
        taken.add(unique.lower())
        columns[unique] = cell
    return columns


def _refuse_total(con: duckdb.DuckDBPyConnection, path: Path) -> None:
    """Loaded, a total would double every sum. Left out unasked, it might be a lost record."""
    for row in con.execute(sqlfiles.query("loading/last_row")).fetchall():
        if _TOTAL.fullmatch(next(filter(None, row), "")):
            raise DataError(
                f"The last row of {path} ({_excerpt(row)}) looks like a total.\n"
                "--footer 1 leaves it out, and --footer 0 keeps it."
            )


def _excerpt(texts: list[str] | tuple[str, ...]) -> str:
    text = ", ".join(filter(None, texts))
    return repr(text if len(text) <= 60 else text[:57] + "...")
