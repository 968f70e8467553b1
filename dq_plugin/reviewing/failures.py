"""A sheet for each check's failing rows, and the verdicts that come back on it."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from duckdb import DuckDBPyConnection

from dq_plugin.auditing import verdicts
from dq_plugin.auditing.evaluate import MAX_STORED_ROWS
from dq_plugin.auditing.verdicts import Verdict
from dq_plugin.catalog import objects
from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import row, value
from dq_plugin.db.quoting import literal
from dq_plugin.db.sqlfiles import query
from dq_plugin.reviewing.cells import Cell, Kind, correction, key_cell, plain, time_kind
from dq_plugin.reviewing.deliveries import Deliveries
from dq_plugin.reviewing.reading import Returned, Skipped
from dq_plugin.reviewing.reasons import Number, as_text, check_reason, is_reason, row_reason
from dq_plugin.reviewing.stamps import Origin, Stamp, headings
from dq_plugin.reviewing.xlsx import Row, Sheet

VERDICTS = ("confirmed", "cleared")
_ByCheck = dict[tuple[str, str | None], str | None]
_DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=Number)
_SAMPLED = 100
"""The first rows show which fields hold reasons or dates, and whether those suggest values."""


def failures_sheet(con: DuckDBPyConnection, run: int, check: str, limit: int) -> Sheet:
    which = f"WHERE run_id = {run} AND check_name = {literal(check)}"
    size, keyed = row(con, f"SELECT count(*), count(key) FROM dq_failures {which}")
    shared = check_reason(con, check, *row(con, f"SELECT description, query FROM dq_results {which}"))
    sample = con.execute(f"SELECT record FROM dq_failures {which} LIMIT {_SAMPLED}").fetchall()
    records = [_DECODER.decode(each) for (each,) in sample]
    worded = {name for record in records for name, each in record.items() if is_reason(name, each)}
    columns = [name for record in records[:1] for name in record if name not in worded]
    times = _times(records, columns)
    suggests = any(row_reason(each, shared).suggestion for each in records)
    own = ["key", "verdict", "reason", *["suggestion"] * suggests, "reviewer", "note"]
    origin = Origin("failures", check, run, None, headings(own, columns), columns)
    places = {name.lower(): i for i, name in enumerate(columns, start=len(own))}

    def rows() -> Iterator[Row]:
        for key, row_id, record, verdict, reviewer, note in _stored(con, origin, limit):
            reason = row_reason(record := _DECODER.decode(record), shared)
            cells = [key_cell(key), (verdict, "text"), (reason.words, "text")]
            cells += [(reason.suggestion, "float")] * suggests
            cells += [(reviewer, "text"), (note, "text"), *_cells(record, columns, times)]
            yield Row(
                cells, [places[x] for x in reason.suspects if x in places], Stamp(origin.id, key, row_id)
            )

    instruction = [
        f'These rows fail the check "{check}". '
        + (
            "In the column verdict, choose confirmed if a row is wrong, or cleared if it is right."
            if keyed
            else "They have no key, so they cannot be given a verdict."
        ),
        "Leave the verdict empty if you are not sure. Your name and a note are optional.",
    ]
    return Sheet(
        check, instruction[: 1 + bool(keyed)], VERDICTS * bool(keyed), origin, min(size, limit), rows()
    )


def read_failures(con: DuckDBPyConnection, rows: Sequence[Returned], skipped: Skipped) -> list[Verdict]:
    """The verdicts on one check's rows. An audit stores no corrections, so they are added to the note."""
    origin = rows[0].origin
    stored = _stored(con, origin)
    records = {row_id: record for _, row_id, record, *_ in stored}
    by_key = defaultdict(list)
    for key, row_id, *_ in stored:
        by_key[key].append(row_id)
    returned = {each.stamp.row: each for each in rows}

    def changes(each: Returned, row_id: str | None) -> list[tuple[int, Cell, str]]:
        if row_id not in records:
            return []
        record = _DECODER.decode(records[row_id])
        written = _cells(record, origin.columns, _times([record], origin.columns))
        return list(each.edits(enumerate(written, start=origin.first_column)))

    given: dict[str | None, tuple[Verdict, Returned]] = {}
    for each in rows:
        verdict, key, row_id = each.verdict(VERDICTS), each.stamp.key, each.stamp.row
        edits = changes(each, row_id)
        reviewer, note = (plain(each.read(origin.first_column + i) or "") for i in (-2, -1))
        if verdict is None:
            skipped.undecided += [each] * bool(edits or note)
        elif key is None:
            skipped.keyless.append(each)
        else:
            # The key cannot show that a sort has parted rows with the same key from their stamps.
            for twin in by_key[key] if edits else ():
                if twin in returned and not changes(each, twin) and changes(returned[twin], twin):
                    raise each.parted(edits[0][0])
            corrected = "; ".join(
                f"{origin.headings[i]} = {correction(cell, read, each.address(i)) or 'blank'}"
                for i, cell, read in edits
            )
            note = f"{note} (corrected: {corrected})".lstrip() if corrected else note
            new = Verdict(origin.name, key, verdict, reviewer or None, note or None, row_id)
            earlier, other = given.setdefault(row_id, (new, each))
            if earlier.verdict != verdict:
                raise DataError(f"The verdicts in {other} and {each} contradict each other. Keep one.")
    return [verdict for verdict, _ in given.values()]


def current(con: DuckDBPyConnection, given: Sequence[Verdict], deliveries: Deliveries) -> list[Verdict]:
    """The verdicts to store. One that comes again does not replace what has been said since."""
    standing = _standing(con)[0] if given else {}
    repeated = {
        x
        for x in given
        if x.row_id
        and not deliveries.is_new([x.check, x.row_id], [x.verdict, x.note], x.reviewer)
        and (x.check, x.row_id) in standing
    }
    differing = {x for x in given if standing.get((x.check, x.row_id), x.verdict) != x.verdict}
    deliveries.overruled += [x.key for x in differing & repeated]
    deliveries.reversing += [x.key for x in differing - repeated]
    # A key's rows are stored together.
    keys = {(x.check, x.key) for x in given if x not in repeated}
    return [x for x in given if (x.check, x.key) in keys and not (x in repeated and x in differing)]


def unstored(con: DuckDBPyConnection, given: Sequence[Verdict]) -> list[Verdict]:
    """The verdicts that the database does not have, or has with another note."""
    standing, notes = _standing(con)
    # A key keeps the note of only one of its rows.
    noted = {(x.check, x.key) for x in given if x.note == notes.get((x.check, x.key))}
    return [
        x
        for x in given
        if standing.get((x.check, x.row_id)) != x.verdict or (x.note and (x.check, x.key) not in noted)
    ]


def _standing(con: DuckDBPyConnection) -> tuple[_ByCheck, _ByCheck]:
    """The stored verdict of each check and row, and the note of each check and key."""
    standing: _ByCheck = {}
    notes: _ByCheck = {}
    if "dq_verdicts" in objects.own_relations(con):
        select = f"SELECT check_name, key, note, confirmed_rows, cleared_rows FROM ({verdicts.tied(con)})"
        for check, key, note, *rows in con.execute(select).fetchall():
            notes[check, key] = note
            for verdict, ids in zip(VERDICTS, rows, strict=True):
                standing |= {(check, row_id): verdict for row_id in ids or ()}
    return standing, notes


def _stored(con: DuckDBPyConnection, origin: Origin, limit: int = MAX_STORED_ROWS) -> list[Any]:
    """The failing rows of a sheet, unless their run has been pruned."""
    which = f"run_id = {literal(origin.run)} AND check_name = {literal(origin.name)}"
    if "dq_results" not in objects.own_relations(con) or not value(
        con, f"SELECT count(*) FROM dq_results WHERE {which}"
    ):
        return []
    rows = verdicts.stored_rows(con, [(int(origin.run or 0), origin.name)])
    return con.execute(
        query("reviewing/failures", rows=rows, verdicts=verdicts.tied(con), limit=limit)
    ).fetchall()


def _times(records: Sequence[dict[str, Any]], columns: Sequence[str]) -> dict[str, Kind]:
    """A stored row has lost its types, so a column holds dates or times if all its values look so."""
    kinds = {name: {time_kind(x[name]) for x in records if x.get(name) is not None} for name in columns}
    return {name: kind for name, found in kinds.items() if len(found) == 1 and (kind := found.pop())}


def _cells(record: dict[str, Any], columns: Sequence[str], times: dict[str, Kind]) -> list[Cell]:
    return [
        (as_text(x), _number_kind(x) if isinstance(x, Number) else times.get(name, "text"))
        for name, x in zip(columns, map(record.get, columns), strict=True)
    ]


def _number_kind(text: str) -> Kind:
    """A DOUBLE is stored with the fewest digits that identify it, and never as a whole number."""
    return (
        "float"
        if not text.lstrip("-").isdigit() and Decimal(repr(float(text))) == Decimal(text)
        else "number"
    )
