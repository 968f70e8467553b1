"""What reviewers have said of cells. Answers are kept from scan to scan."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from dq_plugin.catalog import objects
from dq_plugin.catalog.objects import Definition
from dq_plugin.db.fetching import column_types, value
from dq_plugin.db.quoting import identifier, literal, literals
from dq_plugin.db.sqlfiles import query
from dq_plugin.scanning.registry import Subject
from dq_plugin.scanning.table import KEY, ROWS, Table

LEARNED = "learned"
"""The kind of the rules that answers have taught."""


@dataclass(frozen=True)
class Answer:
    """A reviewed cell, or a whole row if `column` is None.

    Attributes:
        key: The row's key, or None if the scan now has another key column.
        corrected: The right text of a wrong cell. It is "" for a blank, and None if it was not given.
        rule, kind: Of the finding that the cell had when it was reviewed.
        asked: "random" or "doubtful" if the row was among the first questions, and None if people picked it.
    """

    row: tuple[str | None, str]
    key: str | None
    column: str | None
    value: str | None
    wrong: bool
    corrected: str | None
    rule: str | None
    kind: str | None
    asked: str | None


def record(con: DuckDBPyConnection, subject: Subject, given: str) -> None:
    """Store the answers of a query with the columns key, column_name, value, wrong and corrected."""
    tables = {"findings": subject.public("findings"), "questions": identifier(subject.private("questions"))}
    con.execute(query("scanning/record", **_names(subject), **_rows(con, subject), **tables, given=given))


def stored(con: DuckDBPyConnection, subject: Subject) -> list[Answer]:
    found = con.execute(
        f"SELECT * EXCLUDE (digest, answered_at) FROM {_names(subject)['answers']} ORDER BY ALL"
    ).fetchall()
    return [
        Answer((column, key), key if column == subject.key else None, *rest) for column, key, *rest in found
    ]


def follow(con: DuckDBPyConnection, subject: Subject) -> None:
    """Create the table of answers, or bring it up to date with the rows."""
    table = Definition("TABLE", subject.private("answers"), query("scanning/answers"))
    objects.create(con, [table], subject.owner)
    if value(con, f"SELECT count(*) FROM {identifier(table.name)}"):
        names = _names(subject) | _rows(con, subject)
        # A digest is slow, so a row that has a key is picked by that first.
        ours, theirs = (names["digest"], "digest") if subject.key is None else (KEY, "key")
        is_answered = f"{ours} IN (SELECT {theirs} FROM {names['answers']})"
        con.execute(query("scanning/follow", **names, is_answered=is_answered))


def unanswered(subject: Subject) -> str:
    """A query for the findings that no reviewer has judged."""
    names = _names(subject)
    return (
        f"SELECT f.*, f.rowid AS place FROM {subject.public('findings')} AS f "
        f"ANTI JOIN {names['answers']} AS a ON (a.key_column, a.key, a.column_name, a.value) "
        f"IS NOT DISTINCT FROM ({names['key_column']}::VARCHAR, f.key, f.column_name, f.value)"
    )


def as_rows(answers: Sequence[Answer]) -> list[dict[str, str | None]]:
    """Each reviewed row's cells as they should be, where that is known."""
    rows: dict[object, dict[str, str | None]] = defaultdict(dict)
    for each in answers:
        if each.column and not (each.wrong and each.corrected is None):
            rows[each.row][each.column] = (each.corrected if each.wrong else each.value) or None
    return list(rows.values())


def applied(subject: Subject, table: Table, findings: str) -> str:
    """A query for the findings, less the cells that were cleared, and with those that were found wrong."""
    return query(
        "scanning/answered",
        **_names(subject),
        findings=findings,
        rows=ROWS,
        names=literals(each.name for each in table.columns),
        cells=", ".join(each.text for each in table.columns),
    )


def _rows(con: DuckDBPyConnection, subject: Subject) -> dict[str, str]:
    """SQL for the table, a row's key, and a digest of its cells that no time zone changes."""
    types = column_types(con, subject.source)
    cells = (
        f"epoch_us({identifier(name)})::VARCHAR"
        if each.endswith("TIME ZONE")
        else f"{identifier(name)}::VARCHAR"
        for name, each in sorted(types.items())
        if not name.lower().startswith("dq_")
    )
    return {
        "source": subject.source,
        "key": subject.row_key(list(types)),
        "digest": f"md5([{', '.join(cells)}]::VARCHAR)",
    }


def _names(subject: Subject) -> dict[str, str]:
    return {"answers": identifier(subject.private("answers")), "key_column": literal(subject.key)}
