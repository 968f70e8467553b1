"""Load a large CSV file without a table of its texts, which takes longer to make than all the rest.

The types are chosen as for any file, but from a sample. One regular expression then tests that each line has
only routine cells (see `shapes`). Lines that fail join the sample, and the types are chosen again. So the
result is the one that all the cells would give. Whatever is irregular, such as a total, a title or a line
break in a cell, is left to `cells`, and so is every error.
"""

import csv
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from tempfile import TemporaryFile
from typing import IO

import duckdb
from duckdb import DuckDBPyConnection

from dq_plugin.db import sqlfiles
from dq_plugin.db.defaults import set_defaults
from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import has_rows
from dq_plugin.db.quoting import identifier, literal, literals
from dq_plugin.loading.cells import Cells, Text, stage_text, trimmed
from dq_plugin.loading.columns import (
    Column,
    choose_types,
    column_notes,
    count_own_markers,
    find_conflicts,
    fits_none,
    settle_types,
)
from dq_plugin.loading.layout import MAX_ROW_BYTES, SEPARATORS, Layout, first_row
from dq_plugin.loading.markers import is_one_of, may_be_a_place
from dq_plugin.loading.options import Options
from dq_plugin.loading.shapes import Routine, any_field, routine
from dq_plugin.loading.subtotals import labelled_line
from dq_plugin.loading.text import sql_path
from dq_plugin.loading.totals import TAIL_ROWS, may_have_total, resembles_records

LEAST_BYTES = 4_000_000
"""A smaller file is staged in less time than its sample and its pattern take."""
SAMPLE_LINES = 1_000
"""The sample starts with so many lines, and gains at most so many in a round."""
_ROUNDS = 6  # Together, they cost about as much as a million rows' staging.
_MOST_COLUMNS = 500  # Beyond, the pattern's automaton outgrows the memory that RE2 gives it.
_BUFFER = 16_000_000  # With half the usual bytes, the threads take smaller pieces and end closer together.
_SMALL_BUFFER = 4_000_000  # A query for the first rows fills all of it.
_BLANK = r'(\p{Zs}*|"\p{Zs}*")'  # a field that trimming leaves empty


class _Irregular(Exception):
    """The sample cannot speak for the file."""


@dataclass(frozen=True)
class _Plan:
    layout: Layout
    columns: list[Column]
    routines: dict[str, Routine]  # by cell
    places: list[tuple[Column, bool]]  # the text columns that may lose NA, and whether it is a place there
    notes: list[str]


def load_by_sample(con: DuckDBPyConnection, target: str, text: Text, options: Options) -> list[str] | None:
    """Create the table, and give the notes. With None, the table has yet to be made, or replaced."""
    before = os.stat(text.file.name)  # noqa: PTH116 (may be a descriptor)
    if before.st_size < LEAST_BYTES:
        return None
    # A statement that fails would abort the caller's transaction.
    with con.cursor() as cursor:
        set_defaults(cursor)
        try:
            plan = _plan(cursor, text, options)
        except (_Irregular, DataError, UnicodeError, csv.Error, duckdb.InvalidInputException):
            return None
    is_right = (
        _create(con, target, text.file, plan, options)
        and _confirm_places(con, target, plan)
        and _confirm_misfits(con, target, plan)
    )
    after = os.stat(text.file.name)  # noqa: PTH116
    # Lines that were written meanwhile have not been tested.
    if not is_right or (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
        return None
    return plan.notes + column_notes(plan.columns)


def _plan(con: DuckDBPyConnection, text: Text, options: Options) -> _Plan:
    layout = text.layout(options)
    separator, field = layout.separator, any_field(layout.separator)
    text.file.seek(0)
    first = text.file.readline(MAX_ROW_BYTES).decode("utf-8-sig").rstrip("\r\n")
    _require(separator in SEPARATORS and layout.header <= 1 and layout.fields <= _MOST_COLUMNS)
    _require("_dq_" not in first.lower() and re.fullmatch(f"{field}({re.escape(separator)}{field})*", first))

    def stage(lines: Iterable[str]) -> Cells:
        with TemporaryFile() as sample:
            sample.write("\n".join([*[first] * layout.header, *lines]).encode())
            return stage_text(con, replace(text, file=sample), layout, replace(options, totals="keep"))

    is_labelled = "false"
    if not options.keeps_totals:
        _require(not may_have_total(con, stage(_tail(text.file)).rows))
        cut = first_row(text.footer, separator)
        _require(len(cut) != layout.fields or not resembles_records(con, cut))
        is_labelled = f"regexp_matches(line, {literal(labelled_line(layout, separator))})"
    lines = sqlfiles.query("loading/lines", path=sql_path(text.file), skip=layout.header)
    sample, pattern = _numbered(con, lines, separator, "true", SAMPLE_LINES), None
    for _ in range(_ROUNDS):
        numbers = sorted(sample)
        cells = stage(sample[number] for number in numbers)
        _require(cells.rows == len(sample))
        if numbers[-1] != len(sample):
            con.execute(f"UPDATE temp._dq_cells SET number = {literals(numbers)}[number]")
        columns = choose_types(con, cells, options, as_found=False)
        _require(not any(column.shortened for column in columns))
        routines = dict(_routines(columns, sample.values(), layout, options))
        tried, pattern = pattern, re.escape(separator).join(each.pattern for each in routines.values())
        _require(pattern != tried)
        is_odd = f"NOT regexp_full_match(line, {literal(pattern)}) OR {is_labelled}"
        odd = f"SELECT line, {is_labelled} FROM ({lines}) WHERE {is_odd} LIMIT {SAMPLE_LINES}"
        found = con.execute(odd).fetchall()
        _require(not any(has_label for _, has_label in found))
        if not found:
            rows = _fields(text.file, layout, routines, _SMALL_BUFFER, options.null or ())
            _require(not find_conflicts(con, columns, cells, options, f"({rows})"))
            notes = cells.notes + settle_types(con, columns, cells, options, as_found=False)
            return _Plan(layout, columns, routines, _expect_markers(con, columns, options), notes)
        sample |= _numbered(con, lines, separator, is_one_of("line", dict(found)), len(found))
    raise _Irregular


def _expect_markers(
    con: DuckDBPyConnection, columns: list[Column], options: Options
) -> list[tuple[Column, bool]]:
    """Give each column the markers to count. Among text, they are routine even if the sample has none."""
    texts, own = count_own_markers(con, columns, options)
    places = [(each, may_be_a_place(con, each.meaning, each.cell)) for each in texts if "NA" in own]
    for column in texts:
        column.markers = dict.fromkeys(sorted(own), 0)
    for column, is_place in places:
        if is_place:
            del column.markers["NA"]
    return places


def _require(condition: object) -> None:
    if not condition:
        raise _Irregular


def _tail(file: IO[bytes]) -> list[str]:
    file.seek(max(file.seek(0, os.SEEK_END) - MAX_ROW_BYTES, 0))
    # Twice as many leave room for empty ones.
    return [line.decode().rstrip("\r") for line in file.read().rsplit(b"\n", 2 * TAIL_ROWS)[1:]]


def _numbered(con: DuckDBPyConnection, lines: str, separator: str, wanted: str, most: int) -> dict[int, str]:
    """The first lines that meet a condition, by their numbers among the rows of data."""
    blank = literal(f"{_BLANK}({re.escape(separator)}{_BLANK})*")
    numbered = f"SELECT row_number() OVER (), line FROM ({lines}) WHERE NOT regexp_full_match(line, {blank})"
    found = dict(con.execute(f"FROM ({numbered}) WHERE {wanted} LIMIT {most}").fetchall())
    _require(found)
    return found


def _routines(
    columns: list[Column], lines: Iterable[str], layout: Layout, options: Options
) -> Iterator[tuple[str, Routine]]:
    by_cell = {column.cell: column for column in columns}
    for i, fields in enumerate(zip_longest(*csv.reader(lines, delimiter=layout.separator), fillvalue="")):
        found = routine(by_cell.get(f"c{i}"), set(fields), layout.separator, options.null or ())
        if found is None or i >= layout.fields:
            raise _Irregular
        yield f"c{i}", found


def _fields(
    file: IO[bytes], layout: Layout, routines: dict[str, Routine], buffer: int, null: tuple[str, ...] = ()
) -> str:
    """A query for the cells of a file whose lines have all been tested."""
    texts = {cell: trimmed(cell) if each.is_padded else cell for cell, each in routines.items()}
    if null:
        texts = {
            cell: f"CASE WHEN NOT {is_one_of(text, null)} THEN {text} END" for cell, text in texts.items()
        }
    return sqlfiles.query(
        "loading/fields",
        path=sql_path(file),
        skip=layout.header,
        separator=literal(layout.separator),
        columns=", ".join(f"{cell}: 'VARCHAR'" for cell in texts),
        texts=", ".join(f"{text} AS {cell}" for cell, text in texts.items()),
        buffer=buffer,
    )


def _create(con: DuckDBPyConnection, target: str, file: IO[bytes], plan: _Plan, options: Options) -> bool:
    """Make the table, count its markers, and say whether every cell was routine.

    A statement that writes a table gives no other result, so the table has a few more columns at first.
    """
    values, results, doubts = [], [], ["false"]
    marked = {f"_dq_marker_{column.cell}": column for column in plan.columns if column.markers}
    for column in plan.columns:
        cell, parser = column.cell, column.parser
        parsed = plan.routines[cell].value(parser, cell)
        is_value = f"{cell} IS NOT NULL"
        if missing := [*column.markers, *(options.null or ())]:
            is_value = f"NOT {is_one_of(cell, missing)}"
            parsed = f"CASE WHEN {is_value} THEN {parsed} END"
        values.append(f"{parsed} AS value_{cell}")
        results.append(f"value_{cell} AS {identifier(column.name)}")
        doubts += [f"value_{cell} IS NULL AND {is_value}"] * bool(parser)
    for name, column in marked.items():
        cases = " ".join(f"WHEN {literal(marker)} THEN {i}" for i, marker in enumerate(column.markers))
        results.append(f"(CASE {column.cell} {cases} END)::TINYINT AS {name}")
    statement = sqlfiles.query(
        "loading/routine_rows",
        target=target,
        fields=_fields(file, plan.layout, plan.routines, _BUFFER),
        cells=", ".join(plan.routines),
        values=", ".join(values),
        results=", ".join(results),
        doubts=" OR ".join(doubts),
    )
    con.execute(statement)
    if has_rows(con, f"{target} WHERE _dq_doubt"):
        return False
    for name, column in marked.items():
        counts = dict(con.execute(f"SELECT {name}, count(*) FROM {target} GROUP BY 1").fetchall())
        column.markers = {marker: counts[i] for i, marker in enumerate(column.markers) if i in counts}
    for name in ("_dq_doubt", *marked):
        con.execute(f"ALTER TABLE {target} DROP {name}")
    return True


def _confirm_places(con: DuckDBPyConnection, target: str, plan: _Plan) -> bool:
    """Whether NA is a place in a column depends on most of its cells, which the sample may not resemble."""
    for column, is_place in plan.places:
        name = identifier(column.name)
        if "NA" in column.markers or (is_place and has_rows(con, f"{target} WHERE {name} = 'NA'")):
            if may_be_a_place(con, column.meaning, name, target) != is_place:
                return False
            if is_place:
                column.keep_na()
    return True


def _confirm_misfits(con: DuckDBPyConnection, target: str, plan: _Plan) -> bool:
    """A note names a column's first misfit. An earlier one may have a routine shape, as 2026-02-30 has."""
    for column in plan.columns:
        if column.misfit and column.misfit.row > SAMPLE_LINES:
            above = f"SELECT {identifier(column.name)} AS cell FROM {target} LIMIT {column.misfit.row - 1}"
            if has_rows(con, f"({above}) WHERE {fits_none(column.kin, 'cell')} AND NOT {is_one_of('cell')}"):
                return False
    return True
