"""The sheets of a scan: its flagged findings, and its questions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

import pyarrow as pa
from duckdb import DuckDBPyConnection

from dq_plugin.db.fetching import arrow_view, column_types, value
from dq_plugin.db.quoting import identifier
from dq_plugin.db.relations import find_relation
from dq_plugin.db.wording import counted
from dq_plugin.reviewing.cells import MAX_LENGTH, Cell, Kind, key_cell, kind_of
from dq_plugin.reviewing.failures import VERDICTS
from dq_plugin.reviewing.stamps import Origin, Stamp, headings
from dq_plugin.reviewing.xlsx import Row, Sheet
from dq_plugin.scanning import answers
from dq_plugin.scanning.corrections import as_text
from dq_plugin.scanning.registry import Subject
from dq_plugin.scanning.store import ROW_NUMBER

CHECKED = ("checked",)
COLUMN, VALUE, SUGGESTION = 3, 4, 5
"""The positions of these columns in a sheet of findings."""
BLANK, UNKNOWN = "(blank)", "?"
"""How a suggestion says that a cell should be empty, and a reviewer that its right value is not known."""

Values = dict[str | None, str | None]


class Scanned:
    """A scan's table as it is now. `columns` are those that a sheet shows after the key."""

    def __init__(
        self, con: DuckDBPyConnection, subject: Subject, columns: Sequence[str] | None = None
    ) -> None:
        self.con, self.subject = con, subject
        self.types = column_types(con, find_relation(con, subject.source).sql)
        if columns is None:
            scanned = con.execute(f"SELECT column_name FROM {subject.public('columns')}").fetchall()
            columns = [name for (name,) in scanned if name != subject.key]
        self.columns = list(columns)
        self._kinds = {name: kind_of(each) for name, each in self.types.items()}

    @property
    def is_whole(self) -> bool:
        """Whether the table still has the columns."""
        return {*self.columns, *filter(None, [self.subject.key])} <= self.types.keys()

    def kind(self, column: str | None) -> Kind:
        return self._kinds.get(column or "", "text")

    def cells(self, values: Values) -> list[Cell]:
        return [(values.get(name), self._kinds[name]) for name in self.columns]

    def rows(self, keys: Iterable[str | None]) -> dict[str | None, dict[str, Values]]:
        """The rows of each key, by a digest of their values. A key that the user has named may repeat."""
        texts = [as_text(identifier(name)) for name in self.columns]
        # The text of a TIMESTAMPTZ depends on the session's time zone, and a digest must not.
        fixed = [
            f"timezone('UTC', {identifier(name)})::VARCHAR" if self._kinds[name] == "instant" else text
            for name, text in zip(self.columns, texts, strict=True)
        ]
        rows = f"SELECT {self.subject.row_key(list(self.types))} AS _dq_key, * FROM {self.subject.source}"
        with arrow_view(self.con, "_dq_wanted", pa.table({"key": pa.array(list(keys), pa.string())})):
            fetched = self.con.execute(
                f"SELECT _dq_key, left(sha256(to_json([{', '.join(fixed)}]::VARCHAR[])), 16) AS _dq_digest"
                f"{''.join(f', {each}' for each in texts)} FROM ({rows}) "
                "SEMI JOIN _dq_wanted ON _dq_key IS NOT DISTINCT FROM _dq_wanted.key ORDER BY _dq_digest"
            ).fetchall()
        found: dict[str | None, dict[str, Values]] = defaultdict(dict)
        for key, digest, *cells in fetched:
            found[key][digest] = values = dict[str | None, str | None](zip(self.columns, cells, strict=True))
            if self.subject.key:
                values[self.subject.key] = key if key and key.strip(" ") else None
        return found


def findings_sheet(table: Scanned, limit: int, notes: list[str]) -> Sheet:
    """A row for each flagged finding that has no verdict yet, the surest first."""
    con, subject = table.con, table.subject
    origin = _origin(table, "findings", ["column", "value", "suggestion"])
    places = {name: i for i, name in enumerate(table.columns, start=origin.first_column)}
    waiting = f"FROM ({answers.unanswered(subject)}) WHERE dq_flag ORDER BY place LIMIT {limit}"

    def rows() -> Iterator[Row]:
        findings = con.execute(f"SELECT key, column_name, value, suggestion, note {waiting}").fetchall()
        current, outdated = table.rows({key for key, *_ in findings}), 0
        for key, column, text, suggestion, note in findings:
            match = next(((x, y) for x, y in current[key].items() if y.get(column) == text), None)
            if match is None:
                outdated += 1
                continue
            stamp, kind = Stamp(origin.id, key, match[0], column, suggestion), table.kind(column)
            if suggestion and len(str(stamp)) > MAX_LENGTH:
                stamp = replace(stamp, suggestion=None)
            cells = [key_cell(key), (None, "text"), (f"{note}.", "text"), (column, "text"), (text, kind)]
            cells += [suggestion_cell(stamp.suggestion, kind), *table.cells(match[1])]
            yield Row(cells, [VALUE, places.get(column, 0)] if column else [0], stamp)
        if outdated:
            notes.append(
                f'Left out {counted(outdated, "finding")} of "{subject.name}" in cells that have changed. '
                "Scan the table again."
            )

    instruction = [
        "Each row has a suspect cell, in yellow. In the column verdict, choose confirmed if it is wrong, "
        "or cleared if it is right. Leave it empty if you are not sure.",
        "Confirming accepts the suggestion. If you know better, type the right value over the suggestion or "
        f"over any wrong cell. Type {UNKNOWN} if you do not know it.",
    ]
    size = value(con, f"SELECT count(*) FROM (SELECT 1 {waiting})")
    return Sheet(f"{subject.name} findings", instruction, VERDICTS, origin, size, rows())


def questions_sheet(table: Scanned, limit: int) -> Sheet:
    con, subject = table.con, table.subject
    origin = _origin(table, "questions", [])
    places = {name: i for i, name in enumerate(table.columns, start=origin.first_column)}
    asked = f"SELECT {identifier(subject.key or ROW_NUMBER)}::VARCHAR FROM {subject.public('questions')}"
    keys = [key for (key,) in con.execute(f"{asked} LIMIT {limit}").fetchall()]

    def rows() -> Iterator[Row]:
        flagged = con.execute(
            f"SELECT key, column_name, value, suggestion, note FROM {subject.public('findings')} "
            "WHERE dq_flag AND key IN (SELECT unnest(?::VARCHAR[]))",
            [keys],
        ).fetchall()
        current = table.rows(keys)
        for key in dict.fromkeys(keys):
            for digest, values in list(current[key].items())[: keys.count(key)]:
                own = [x[1:] for x in flagged if x[0] == key and x[1] in places and values[x[1]] == x[2]]
                reason = "\n".join(
                    f"{note}.{'' if suggestion is None else f' Suggested: {suggestion or BLANK}'}"
                    for *_, suggestion, note in own
                )
                cells = [key_cell(key), (None, "text"), (reason or "Is every cell right?", "text")]
                cells += table.cells(values)
                yield Row(cells, [places[column] for column, *_ in own], Stamp(origin.id, key, digest))

    instruction = [
        "The scan learns most from these rows. Look at every cell, and type the right value over each "
        f"wrong one, or {UNKNOWN} if you do not know it.",
        "Then choose checked in the column verdict. Every cell that you left as it was counts as right, "
        "even a yellow one.",
    ]
    return Sheet(f"{subject.name} questions", instruction, CHECKED, origin, len(keys), rows())


def suggestion_cell(suggestion: str | None, kind: Kind) -> Cell:
    return BLANK if suggestion == "" else suggestion, kind


def _origin(table: Scanned, kind: Literal["findings", "questions"], more: list[str]) -> Origin:
    subject = table.subject
    own = ["verdict", "reason", *more]
    # The sheet's own columns keep their names, also if the key has one of them.
    key, *columns = headings(own, [subject.key or "row", *table.columns])[len(own) :]
    return Origin(kind, subject.name, None, subject.key, [key, *own, *columns], table.columns)
