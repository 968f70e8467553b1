"""Give each column the first type that fits every one of its cells."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import duckdb

from dq_plugin.db import sqlfiles
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.parsers import (
    DAY_FIRST,
    MISSING,
    MONTH_FIRST,
    RIVALS,
    SHORT_YEAR,
    WITH_UNIT,
    Parser,
    parsers,
)
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.loading.cells import Cells
from dq_plugin.loading.options import Options

_SAMPLE_ROWS = 500
_MISSING = ", ".join(map(literal, MISSING))
_USUAL_DECIMAL = {",": ".", ";": ","}
_DATE_ORDERS = {DAY_FIRST: "day first", MONTH_FIRST: "month first"}


@dataclass(frozen=True)
class _Cell:
    row: int
    text: str

    def __str__(self) -> str:
        return f"{self.text[:60]!r} (data row {self.row:,})"


@dataclass
class _Column:
    name: str
    cell: str
    parser: Parser | None = None  # None for text
    rival: Parser | None = None  # fits every cell too
    doubt: _Cell | None = None  # a cell that the two read differently


def typed_select(con: duckdb.DuckDBPyConnection, cells: Cells, options: Options) -> tuple[str, list[str]]:
    """A query that gives the cells their types, and notes on what it decided."""
    as_text = {name.lower() for name in options.text}
    if unknown := as_text - {name.lower() for name in cells.columns}:
        raise SettingError(
            f'--text names "{min(unknown)}", but the columns are {", ".join(map(identifier, cells.columns))}.'
        )
    notes: list[str] = []
    columns = [_Column(name, cell) for name, cell in cells.columns.items()]
    shares = _sample(con, parsers(options.date_format))
    for column in columns:
        if column.name.lower() in as_text:
            continue
        if column.cell in shares:
            notes += _choose(con, column, shares[column.cell])
        elif shares:
            notes.append(f'Column "{column.name}" has no values to tell its type by, so it is text.')
    shown = {column.parser.convention for column in columns if column.parser and not column.rival}
    for column in columns:
        notes += _settle(column, shown, cells.separator, options) + _note_missing(con, column)
    values = ", ".join(
        f"{c.parser.value(c.cell) if c.parser else f'nfc_normalize({c.cell})'} AS {identifier(c.name)}"
        for c in columns
    )
    return f"SELECT {values} FROM temp._dq_cells", notes


def _sample(con: duckdb.DuckDBPyConnection, choices: list[Parser]) -> dict[str, dict[Parser, float]]:
    """The share of each column's first values that each parser fits, to rule most of them out."""
    statement = sqlfiles.query(
        "loading/sample_fits",
        shares=", ".join(f"avg({parser.fits('cell')}::DOUBLE)" for parser in choices),
        missing=_MISSING,
        rows=_SAMPLE_ROWS,
    )
    rows = con.execute(statement).fetchall()
    return {cell: dict(zip(choices, shares, strict=True)) for cell, *shares in rows}


def _choose(con: duckdb.DuckDBPyConnection, column: _Column, shares: dict[Parser, float]) -> list[str]:
    """Find the column's parser and its rival. If it is text but for a few cells, say which."""
    cell = column.cell

    def first_fit(choices: Iterable[Parser]) -> Parser | None:
        likely = (parser for parser in choices if shares[parser] == 1)
        return next((r for r in likely if not _first_cell(con, cell, f"NOT {r.fits(cell)}")), None)

    if parser := first_fit(shares):
        if parser is WITH_UNIT:
            return [
                f'Column "{column.name}" stays text: it has units, as in {_first_cell(con, cell, "true")}.'
            ]
        column.parser = parser
        if parser is SHORT_YEAR:
            raise DataError(
                f'Column "{column.name}" holds dates such as {_first_cell(con, cell, "true")}, with a short '
                "year.\nGive their form, such as --date-format %d/%m/%y, or keep the text with --text."
            )
        if parser.convention:
            column.rival = first_fit(r for r in shares if r.convention == RIVALS[parser.convention])
        if column.rival:
            column.doubt = _first_cell(con, cell, f"{parser.value(cell)} <> {column.rival.value(cell)}")
        return []
    # Of equals, the last is the most forgiving, so its misfit is the real one.
    nearest = max(reversed(shares), key=shares.__getitem__)
    if shares[nearest] < 0.5:
        return []
    others = " AND ".join(f"NOT {r.fits(cell)}" for r in shares if r.kind == nearest.kind)
    misfit = _first_cell(con, cell, others) or _first_cell(con, cell, f"NOT {nearest.fits(cell)}")
    if misfit and re.fullmatch("0[0-9]+", misfit.text):
        return [f'Column "{column.name}" stays text: it holds codes such as {misfit}.']
    return [f'Column "{column.name}" stays text: it holds {nearest.kind}, but also {misfit}.']


def _settle(column: _Column, shown: set[str | None], separator: str, options: Options) -> list[str]:
    """Pick between rivals by the user's word, or by the convention that the file's other columns show."""
    if not (column.parser and column.rival and column.doubt):
        return []
    rivals = {parser.convention: parser for parser in (column.parser, column.rival)}
    if options.decimal and options.decimal in rivals:
        column.parser = rivals[options.decimal]
        return []
    usual = _USUAL_DECIMAL.get(separator)
    seen = shown & rivals.keys() or ({"."} if usual == "." and "." in column.doubt.text else set())
    if len(seen) == 1 and (convention := seen.pop()) is not None:
        column.parser = rivals[convention]
        if convention in column.doubt.text:
            return []
        # Taking a mark for thousands is the costlier mistake, so the separator must not speak against it.
        if convention in _DATE_ORDERS or usual in (None, convention):
            how = _DATE_ORDERS.get(convention, "with a mark between thousands")
            return [f'Column "{column.name}": read {column.doubt} {how}, as other columns suggest.']
    remedy = (
        f"--date-format {DAY_FIRST} if the day comes first, or --date-format {MONTH_FIRST}"
        if DAY_FIRST in rivals
        else 'which is the decimal mark: --decimal "." or --decimal ","'
    )
    raise DataError(f'Column "{column.name}" holds {column.doubt}, which reads two ways.\nSay {remedy}.')


def _first_cell(con: duckdb.DuckDBPyConnection, cell: str, condition: str) -> _Cell | None:
    statement = sqlfiles.query("loading/first_cell", cell=cell, condition=condition, missing=_MISSING)
    row = con.execute(statement).fetchone()
    return _Cell(*row) if row else None


def _note_missing(con: duckdb.DuckDBPyConnection, column: _Column) -> list[str]:
    if not column.parser:
        return []
    counts = con.execute(
        sqlfiles.query("loading/count_missing", cell=column.cell, missing=_MISSING)
    ).fetchall()
    read = ", ".join(f"{text} ({n:,})" for text, n in counts)
    return [f'Column "{column.name}": read {read} as NULL.'] if counts else []
