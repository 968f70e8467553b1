"""What the page needs to know of a stored scan, as plain rows. `scan_cards` draws them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from dq_plugin.catalog import objects
from dq_plugin.db.fetching import row
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.sqlfiles import query
from dq_plugin.profiling.labels import LABEL_ROWS
from dq_plugin.reporting.queries import Tuples
from dq_plugin.reporting.review_queries import Money, Tally
from dq_plugin.scanning.registry import Subject
from dq_plugin.scanning.subject import scanned_rows
from dq_plugin.scanning.table import KEY, ROWS

TAIL = 0.05
"""A column's usual range leaves out this share of its values at each end."""
_SAMPLED_ROWS = 20_000


class Totals(NamedTuple):
    rows: int
    scanned_at: datetime
    rules: int
    flagged: int
    flagged_rows: int
    unflagged: int


class Problem(NamedTuple):
    """A rule's flagged findings. Each example is a key, a note and a suggestion."""

    kind: str
    sentence: str
    columns: list[str]
    flagged: int
    examples: Tuples


class Profile(NamedTuple):
    name: str
    type: str
    role: str
    is_personal: bool
    n: int
    nulls: int
    distinct_values: int
    low: str | None
    high: str | None
    shapes: list[dict[str, Any]]
    read_as: str


class Peer(NamedTuple):
    """An entity on one measure of `dq_peers`."""

    entity: str
    measure: str
    n: int
    ratio: float
    high: float
    excess: float
    flag: bool


@dataclass(frozen=True)
class ScanQueries:
    con: DuckDBPyConnection
    subject: Subject

    def totals(self) -> Totals:
        return Totals(*self._rows("scan_totals", name=literal(self.subject.name))[0])

    def problems(self, examples: int) -> list[Problem]:
        """The largest first, each with so many of its surest findings."""
        return [Problem(*each) for each in self._rows("scan_problems", examples=examples)]

    def overview(self) -> Tuples:
        """The flagged findings of each column and kind. The column is None for a whole row."""
        findings = self.subject.public("findings")
        select = f"SELECT column_name, kind, count(*) FROM {findings} WHERE dq_flag GROUP BY ALL ORDER BY ALL"
        return self.con.execute(select).fetchall()

    def profiles(self) -> list[Profile]:
        select = f"SELECT column_name, {', '.join(Profile._fields[1:])} FROM {self.subject.public('columns')}"
        return [Profile(*each) for each in self.con.execute(select).fetchall()]

    def usual_ranges(self, profiles: Sequence[Profile]) -> dict[str, list[Any]]:
        """The ends of the middle values of amounts and dates, if enough rows lie beyond to hide any one."""
        with scanned_rows(self.con, self.subject):
            measured = [x for x in profiles if x.role in ("amount", "date") and not x.is_personal]
            if not measured:
                return {}
            cells = ", ".join(f"{x.read_as} AS _dq_{i}" for i, x in enumerate(measured))
            ends = ", ".join(
                f"CASE WHEN count(_dq_{i}) >= {LABEL_ROWS / TAIL} "
                f"THEN quantile_disc(_dq_{i}, [{TAIL}, {1 - TAIL}]) END"
                for i in range(len(measured))
            )
            share = literal(_SAMPLED_ROWS / profiles[0].n)
            rows = f"SELECT {cells} FROM {ROWS} WHERE hash({KEY}) / 2 ** 64 <= {share}"
            # A time with a zone could be fetched only with pytz.
            found = row(self.con, f"SELECT COLUMNS(*)::VARCHAR[] FROM (SELECT {ends} FROM ({rows}))")
        return {x.name: each for x, each in zip(measured, found, strict=True) if each}

    def tallies(self) -> list[Tally]:
        """Before any review, and then at the end of each day on which answers were given."""
        return [Tally(*each) for each in self._rows("scan_tallies", states=self._states())]

    def money(self, amount: Profile, rows: int) -> Money | None:
        """The sum over the open rows. None if rows have come or gone, and their numbers no longer fit."""
        with scanned_rows(self.con, self.subject):
            if self.subject.key is None and row(self.con, f"SELECT count(*) FROM {ROWS}") != (rows,):
                return None
            names = {"rows": ROWS, "key": KEY, "amount": amount.read_as, "column": literal(amount.name)}
            return Money(amount.name, *self._rows("scan_money", states=self._states(), **names)[0])

    def peers(self) -> tuple[str, str, list[Peer]] | None:
        """The entity's and the amount's column, and the entities that were judged, the most unusual first."""
        if f"{self.subject.name}_peers".lower() not in objects.own_relations(self.con):
            return None
        found = self._rows("scan_peers", peers=self.subject.public("peers"))
        return (found[0][0], found[0][1], [Peer(*each[2:]) for each in found]) if found else None

    def _states(self) -> str:
        answers, key = identifier(self.subject.private("answers")), literal(self.subject.key)
        return query(
            "reporting/scan_states", findings=self.subject.public("findings"), answers=answers, key_column=key
        )

    def _rows(self, file: str, **fragments: object) -> Tuples:
        tables = {part: self.subject.public(part) for part in ("findings", "rules")}
        return self.con.execute(query(f"reporting/{file}", **tables, **fragments)).fetchall()
