"""Turn the reviewed rows of a scan's sheets into answers about cells."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import pyarrow as pa
from duckdb import DuckDBPyConnection

from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import arrow_view
from dq_plugin.db.quoting import identifier
from dq_plugin.db.sqlfiles import query
from dq_plugin.reviewing.cells import Cell, correction, kind_of
from dq_plugin.reviewing.deliveries import Deliveries
from dq_plugin.reviewing.failures import VERDICTS
from dq_plugin.reviewing.findings import (
    BLANK,
    CHECKED,
    COLUMN,
    SUGGESTION,
    UNKNOWN,
    VALUE,
    Scanned,
    Values,
    suggestion_cell,
)
from dq_plugin.reviewing.reading import Returned, Skipped
from dq_plugin.scanning import answers
from dq_plugin.scanning.corrections import as_text
from dq_plugin.scanning.registry import Subject

_GIVEN = pa.schema(
    {
        **dict.fromkeys(("key", "column_name", "value"), pa.string()),
        "wrong": pa.bool_(),
        "corrected": pa.string(),
    }
)
_HINTS = {"date": "Write a date as 2026-03-31.", "moment": "Write a time as 2026-03-31 14:30:00."}


class Basis(IntEnum):
    """What an answer rests on. A cell may be in several rows of a workbook, and the highest basis counts."""

    WITHDRAWN, LEFT_ALONE, VERDICT, EDIT = 0, 1, 2, 3


@dataclass(frozen=True)
class Said:
    """What a row of a workbook says of a cell. `position` is that of the sheet's cell that was edited."""

    column: str | None
    value: str | None
    wrong: bool
    corrected: str | None
    basis: Basis
    row: Returned
    values: Values
    position: int = 0

    @property
    def cell(self) -> tuple[str | None, str | None, str | None]:
        return self.row.stamp.key, self.column, self.value


def read_answers(table: Scanned, rows: Sequence[Returned], skipped: Skipped) -> tuple[list[Said], list[str]]:
    """What the rows of one origin say, and the verdicts of those that count."""
    origin = rows[0].origin
    is_same = table.is_whole and origin.key == table.subject.key
    current = table.rows({each.stamp.key for each in rows}) if is_same else {}
    said: list[Said] = []
    verdicts = []
    for each in rows:
        verdict = each.verdict(VERDICTS if origin.kind == "findings" else CHECKED)
        values = current.get(each.stamp.key, {}).get(each.stamp.row or "")
        if values is None:
            skipped.changed += [each] * bool(verdict)
        elif verdict is None:
            skipped.undecided += [each] * any(each.edits(_written(table, each, values)))
        elif each.stamp.key is None:
            skipped.keyless.append(each)
        else:
            said += _said(table, each, values, verdict)
            verdicts.append(verdict)
    return _typed(table, said), verdicts


def settled(said: Sequence[Said]) -> list[Said]:
    """One answer for each cell. A cell that was left alone gives way. Other differences are errors."""
    kept: dict[object, Said] = {}
    for each in sorted(said, key=lambda each: (-each.basis, each.corrected is None)):
        first = kept.setdefault(each.cell, each)
        differs = each.basis == first.basis and each.corrected not in (None, first.corrected)
        if each.basis > Basis.LEFT_ALONE and (each.wrong != first.wrong or differs):
            where = f"{first.row}" if first.row is each.row else f"{first.row} and {each.row}"
            fault = (
                "has two different corrections"
                if differs and each.wrong == first.wrong
                else "is both right and wrong"
            )
            name = f'The column "{each.column}"' if each.column else "The row"
            raise DataError(f"{name} {fault} by {where}. Change the verdict, or undo an edit.")
    return list(kept.values())


def news(
    con: DuckDBPyConnection, subject: Subject, said: Sequence[Said], deliveries: Deliveries
) -> list[Said]:
    """The answers that the scan does not have. A row that comes again replaces nothing that was said since.

    A row that has changed takes back the corrections that it no longer has.
    """
    known = {(x.key, x.column, x.value): (x.wrong, x.corrected) for x in answers.stored(con, subject)}
    by_row = defaultdict(list)
    for each in said:
        by_row[_row(each)].append(each)
    repeated, withdrawn = set(), []
    for row, own in by_row.items():
        before, edited = deliveries.edited(row), [x.column for x in own if x.basis == Basis.EDIT and x.column]
        if deliveries.is_new(row, [[x.column, x.wrong, x.corrected] for x in own], edited=edited):
            # A column that was deleted from the sheet takes nothing back.
            origin = own[0].row.origin
            read = {
                x for i, x in enumerate(origin.columns, origin.first_column) if own[0].row.read(i) is not None
            }
            cells = [replace(own[0], column=x, value=own[0].values[x]) for x in before if x in read]
            withdrawn += [
                replace(x, wrong=False, corrected=None, basis=Basis.WITHDRAWN)
                for x in cells
                if x.cell in known
            ]
        else:
            repeated.add(row)
    new = []
    for each in settled([*said, *withdrawn]):
        key, stored = each.row.stamp.key or "", known.get(each.cell)
        if stored == (each.wrong, each.corrected):
            continue
        if stored and _row(each) in repeated:
            deliveries.overruled.append(key)
            continue
        if each.basis == Basis.WITHDRAWN:
            deliveries.withdrawn.append(f"{each.column} of {key}")
        elif stored and stored[0] != each.wrong:
            deliveries.reversing.append(key)
        new.append(each)
    return new


def record(con: DuckDBPyConnection, subject: Subject, said: Sequence[Said]) -> None:
    rows = [dict(zip(_GIVEN.names, (*x.cell, x.wrong, x.corrected), strict=True)) for x in said]
    table = pa.Table.from_pylist(rows, _GIVEN)
    with arrow_view(con, "_dq_said", table.filter([x.basis != Basis.WITHDRAWN for x in said])):
        answers.record(con, subject, "FROM _dq_said")
    with arrow_view(con, "_dq_said", table.filter([x.basis == Basis.WITHDRAWN for x in said])):
        con.execute(
            query("reviewing/withdraw", answers=identifier(subject.private("answers"))), [subject.key]
        )


def _row(said: Said) -> tuple[str | None, ...]:
    """What names a finding or a question in every copy of every workbook."""
    origin, stamp = said.row.origin, said.row.stamp
    return origin.kind, origin.name, stamp.key, stamp.row, stamp.column


def _written(table: Scanned, row: Returned, values: Values) -> list[tuple[int, Cell]]:
    """The cells that a reviewer may edit, by position."""
    cells = list(enumerate(table.cells(values), start=row.origin.first_column))
    if row.origin.kind == "findings":
        kind = table.kind(row.stamp.column)
        cells += [
            (VALUE, (values.get(row.stamp.column), kind)),
            (SUGGESTION, suggestion_cell(row.stamp.suggestion, kind)),
        ]
    return cells


def _said(table: Scanned, row: Returned, values: Values, verdict: str) -> Iterator[Said]:
    first, suspect, suggestion = row.origin.first_column, row.stamp.column, row.stamp.suggestion
    if row.origin.kind == "findings":
        row.require(COLUMN, (suspect, "text"))
    for position, cell, read in row.edits(_written(table, row, values)):
        column = table.columns[position - first] if position >= first else suspect
        text = correction(cell, read, row.address(position))
        if position == SUGGESTION < first and not text:
            # To delete a suggestion rejects it, and does not ask for a blank.
            suggestion = None
        elif column is None:
            raise DataError(
                f"{row.address(position)} must stay empty, as its finding is about the whole row."
            )
        else:
            corrected = None if text == UNKNOWN else "" if text == BLANK else text
            yield Said(column, values[column], True, corrected, Basis.EDIT, row, values, position)
    if row.origin.kind == "findings":
        wrong = verdict == "confirmed"
        yield Said(
            suspect, values.get(suspect), wrong, suggestion if wrong else None, Basis.VERDICT, row, values
        )
    else:
        for position, column in enumerate(table.columns, start=first):
            if row.read(position) is not None:
                yield Said(column, values[column], False, None, Basis.LEFT_ALONE, row, values)


def _typed(table: Scanned, said: Sequence[Said]) -> list[Said]:
    """Spell each correction as its column would. One that then equals the cell's value is none."""
    typed: dict[str, set[str]] = defaultdict(set)
    for each in said:
        if each.basis == Basis.EDIT and each.column and each.corrected:
            typed[table.types[each.column]].add(each.corrected)
    spellings = {sql_type: _spelt(table.con, sql_type, list(texts)) for sql_type, texts in typed.items()}
    found = []
    for each in said:
        if each.basis == Basis.EDIT and each.column and each.corrected:
            sql_type = table.types[each.column]
            if (spelling := spellings[sql_type][each.corrected]) is None:
                hint = _HINTS.get(kind_of(sql_type), "Type a value that it can hold.")
                raise DataError(
                    f"{each.row.address(each.position)} holds {each.corrected[:60]!r}, which does not fit "
                    f'the column "{each.column}" of type {sql_type}. {hint}'
                )
            each = replace(each, corrected=spelling)
        if each.basis != Basis.EDIT or each.corrected != (each.value or ""):
            found.append(each)
        elif each.position == SUGGESTION < each.row.origin.first_column:
            # The reviewer has put the cell's own value in the suggestion's place.
            found.append(replace(each, wrong=False, corrected=None))
    return found


def _spelt(con: DuckDBPyConnection, sql_type: str, texts: list[str]) -> dict[str, str | None]:
    """Each text as a column of this type gives it back, or None if the column would refuse or round it."""
    typed = f"try_cast(text AS {sql_type})"
    is_exact = {
        "number": f"{typed}::DOUBLE = try_cast(text AS DOUBLE)",
        # DuckDB would read 01/02/03 as a day in the year 1.
        "date": f"{typed} = try_cast(text AS TIMESTAMP) AND regexp_matches(text, '^(\\d{{4}}|-?inf)')",
    }.get(
        kind_of(sql_type),
        "regexp_matches(text, '^(\\d{4}|-?inf)')" if sql_type.startswith("TIMESTAMP") else "true",
    )
    select = (
        f"SELECT text, CASE WHEN {is_exact} THEN {as_text(typed)} END FROM unnest(?::VARCHAR[]) AS t (text)"
    )
    return dict(con.execute(select, [texts]).fetchall())
