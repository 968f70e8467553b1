"""The tables and views of a watch. Any DuckDB client can read them."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field

from duckdb import DuckDBPyConnection

from dq_plugin.catalog import objects
from dq_plugin.catalog.objects import Definition
from dq_plugin.db.fetching import column_types
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.sqlfiles import query
from dq_plugin.monitoring.watching.judging import Change
from dq_plugin.monitoring.watching.measuring import WHOLE, Tallies, Tally
from dq_plugin.monitoring.watching.registry import Watch, create_registry

_TABLES = ("batches", "tallies", "changes")
_VIEWS = {
    "changes": "Each batch's metrics, against what was expected.",
    "incidents": "Flagged changes that belong together.",
}

Incidents = dict[tuple[str, str], int]
"""For each column and metric that is flagged, the position at which its incident began."""


@dataclass
class Batch:
    """`position` orders the batches. `accepted` has the columns whose changes a reviewer has accepted."""

    position: int
    label: str
    rows: int
    checksum: str = ""
    is_finished: bool = True
    accepted: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Judged:
    """A batch's results. `joining` has the columns whose tallies join the baseline."""

    batch: Batch
    tallies: Tallies
    changes: Sequence[Change]
    joining: Iterable[str]

    @property
    def incidents(self) -> Incidents:
        return {(x.column or WHOLE, x.metric): x.incident for x in self.changes if x.incident is not None}


class Store:
    def __init__(self, con: DuckDBPyConnection, watch: Watch) -> None:
        self.con, self.watch = con, watch
        self._names = {part: f"_dq_watch_{watch.name}_{part}" for part in _TABLES}
        self.tables = {part: identifier(name) for part, name in self._names.items()}

    def create(self) -> None:
        create_registry(self.con)
        definitions = [
            Definition("TABLE", x, query(f"watching/tables/{part}")) for part, x in self._names.items()
        ]
        for part, comment in _VIEWS.items():
            select = query(f"watching/views/{part}", **self.tables, type=self.watch.state.batch_type)
            definitions.append(Definition("VIEW", f"{self.watch.name}_{part}", f"AS {select}", comment))
        objects.create(self.con, definitions, self.watch.owner)

    def drop(self) -> None:
        own = objects.own_relations(self.con).values()
        objects.drop(self.con, [each for each in own if each.owner == self.watch.owner])

    def batches(self) -> dict[int, Batch]:
        found = self.con.execute(f"FROM {self.tables['batches']} ORDER BY position").fetchall()
        return {each[0]: Batch(*each) for each in found}

    def baseline(self, before: int, window: int) -> defaultdict[str, list[Tally]]:
        statement = query("watching/baseline", **self.tables, before=before, window=window)
        baseline = defaultdict(list)
        for name, tally in self.con.execute(statement).fetchall():
            baseline[name].append(Tally(**json.loads(tally)))
        return baseline

    def tallies(self, position: int) -> Tallies:
        select = f"SELECT column_name, tally FROM {self.tables['tallies']} WHERE position = {position}"
        found = self.con.execute(f"{select} ORDER BY rowid").fetchall()
        return {name: Tally(**json.loads(tally)) for name, tally in found}

    def flagged(self) -> defaultdict[int, Incidents]:
        """The incidents of each batch that has flagged changes."""
        select = f"SELECT position, column_name, metric, incident FROM {self.tables['changes']} "
        select += "WHERE dq_flag AND place >= 0"
        found: defaultdict[int, Incidents] = defaultdict(dict)
        for position, name, metric, incident in self.con.execute(select).fetchall():
            found[position][name or WHOLE, metric] = incident
        return found

    def causes(self) -> dict[str, str]:
        """Each incident's metrics in words, the newest first, under keys that hold no value of the data."""
        select = (
            f"SELECT incident, metric || coalesce(' of ' || column_name, '') FROM {self.tables['changes']} "
        )
        select += "WHERE dq_flag GROUP BY ALL ORDER BY incident DESC, min((position, place)) ASC"
        return {f"{words} from {at}": words for at, words in self.con.execute(select).fetchall()}

    def delete(self, condition: str) -> None:
        """Forget the batches whose `position` meets a condition. The table's own changes stay."""
        for part, table in self.tables.items():
            self.con.execute(
                f"DELETE FROM {table} WHERE {condition}" + " AND place >= 0" * (part == "changes")
            )

    def add(self, results: Sequence[Judged]) -> None:
        self._insert("batches", [astuple(each.batch) for each in results])
        self._insert(
            "tallies",
            [
                (each.batch.position, name, name in each.joining, json.dumps(vars(tally), sort_keys=True))
                for each in results
                for name, tally in each.tallies.items()
            ],
        )
        self._insert(
            "changes",
            [
                _row(each.batch.position, place, change, change.incident)
                for each in results
                for place, change in enumerate(each.changes)
            ],
        )

    def set_standing(self, newest: int, changes: Sequence[Change]) -> None:
        """Replace the changes of the table as it stands. A flag stays with the batch at which it began."""
        select = f"SELECT column_name, metric, position FROM {self.tables['changes']} "
        select += f"SEMI JOIN {self.tables['batches']} USING (position) WHERE place < 0 AND dq_flag"
        began = {(name, metric): at for name, metric, at in self.con.execute(select).fetchall()}
        self.con.execute(f"DELETE FROM {self.tables['changes']} WHERE place < 0")
        rows = []
        for place, x in enumerate(changes, -len(changes)):
            position = began.get((x.column, x.metric), newest) if x.is_flagged else newest
            rows.append(_row(position, place, x, position))
        self._insert("changes", rows)

    def _insert(self, part: str, rows: Sequence[Sequence[object]]) -> None:
        """By way of JSON, which is quick and needs no other library."""
        if rows:
            types = column_types(self.con, self.tables[part]).values()
            columns = (
                f"unnest(from_json({literal(json.dumps(cells))}, {literal(json.dumps([each]))}))"
                for each, cells in zip(types, zip(*rows, strict=True), strict=True)
            )
            self.con.execute(f"INSERT INTO {self.tables[part]} SELECT {', '.join(columns)}")


def _row(position: int, place: int, x: Change, incident: int | None) -> tuple[object, ...]:
    figures = (x.value, x.expected, x.low, x.high)
    return (
        position,
        place,
        x.column,
        x.metric,
        *figures,
        x.is_flagged,
        x.note,
        incident if x.is_flagged else None,
        x.subject if x.metric in ("codes", "shapes") else None,
    )
