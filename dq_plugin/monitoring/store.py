"""A monitor version's two private tables, `watches` and `points`, and its views of them."""

import json
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from dq_plugin import catalog
from dq_plugin.catalog.objects import Definition
from dq_plugin.db.fetching import arrow_view
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.sqlfiles import query
from dq_plugin.monitoring.calendars import MONTH
from dq_plugin.monitoring.grid import Key
from dq_plugin.monitoring.incremental import Watch
from dq_plugin.monitoring.source import Source, days
from dq_plugin.monitoring.span import Days, Marks

_SHOWN = ("step", "period", "knee")


class Store:
    """The tables of one version."""

    def __init__(self, con: DuckDBPyConnection, name: str, version: int) -> None:
        self._con, self._version = con, version
        self._names = {key: catalog.table_name(name, version, key) for key in ("watches", "points")}
        self._watches, self._points = map(identifier, self._names.values())

    def query(self, name: str, **fragments: object) -> str:
        return query(f"monitoring/{name}", watches=self._watches, points=self._points, **fragments)

    def create(self) -> None:
        tables = [
            Definition("TABLE", name, query(f"monitoring/tables/{key}")) for key, name in self._names.items()
        ]
        catalog.objects.create(self._con, tables)

    def views(self, source: Source) -> dict[str, str]:
        """The SELECT behind each public view, in the user's own column names and types."""
        types, series, order = source.columns.types, "", ""
        if source.series is not None:
            # An ENUM may gain values, and so stays text.
            kind = "VARCHAR" if types[source.series].startswith("ENUM") else types[source.series]
            series = f"_dq_rows.series::{kind} AS {identifier(source.series)},"
            # Text goes by its bytes, whatever collation a client has set.
            order = f"{'encode(_dq_rows.series)' if kind == 'VARCHAR' else 1} ASC NULLS LAST,"
        fragments = {
            "series": series,
            "order": order,
            "time": identifier(source.time),
            "value": identifier(source.value),
            "as_time": "make_timestamptz" if source.is_zoned else "make_timestamp",
            "time_type": types[source.time],
            "version": self._version,
            "month": MONTH,
        }
        return {key: self.query(f"views/{key}", **fragments) for key in ("scored", "incidents", "series")}

    def days(self) -> Days:
        """The days of the points that came from rows."""
        return days(self._con, f"FROM {self._points} WHERE has_rows")[0]

    def marks(self) -> Marks:
        found = self._con.execute(f"SELECT began, oldest FROM {self._watches} WHERE began IS NOT NULL")
        return Marks(*found.fetchone() or ())

    def save_marks(self, marks: Marks) -> None:
        self._con.execute(f"UPDATE {self._watches} SET began = ?, oldest = ?", marks)

    def watches(self, plan: Any) -> dict[Key, Watch]:
        """Load and claim them: of two refreshes at once, the second fails here and writes nothing."""
        self._con.execute(f"UPDATE {self._watches} SET since = since")
        found = {}
        stored = self._con.sql(f"FROM {self._watches} ORDER BY encode(series)").to_arrow_table()
        for cells in stored.drop_columns([*Marks._fields, *_SHOWN]).to_pylist():
            key, own = cells.pop("series"), plan(**json.loads(cells.pop("plan")))
            found[key] = Watch(own, **cells)
        return found

    def cleared(self, name: str, source: Source) -> dict[Key, list[list[int]]]:
        """The times of what reviewers have cleared, for each series that has any."""
        if "dq_verdicts" not in catalog.objects.own_relations(self._con):
            return {}
        time, series = literal(source.time), literal(source.series or "")
        select = self.query("cleared", time=time, series=series, time_type=source.columns.types[source.time])
        return dict(self._con.execute(select, [name]).fetchall())

    def save_watches(self, watches: Mapping[Key, Watch], dropped: Iterable[Key] = ()) -> None:
        with by_key(self._con, "_dq_old", dict.fromkeys([*watches, *dropped])):
            self._con.execute(
                f"DELETE FROM {self._watches} _dq_watch USING _dq_old "
                "WHERE encode(_dq_watch.series) IS NOT DISTINCT FROM encode(_dq_old.series)"
            )
        cells = [
            {"series": key, **vars(watch), "plan": json.dumps(vars(watch.plan))}
            | {name: getattr(watch.plan, name) for name in _SHOWN}
            for key, watch in watches.items()
        ]
        if cells:
            table = pa.Table.from_pylist(cells)
            with arrow_view(self._con, "_dq_new", table):
                self._con.execute(f"INSERT INTO {self._watches} BY NAME FROM _dq_new")

    def save_points(
        self, results: pa.Table, settled: Mapping[Key, int | None], since: int
    ) -> tuple[int, int]:
        """Replace the results of some series after their settled slots. Returns the new points and flags."""
        with arrow_view(self._con, "_dq_new", results), by_key(self._con, "_dq_settled", settled):
            self._con.execute(self.query("drop_revised", since=since))
            added = self._con.sql(self.query("add_new", since=since)).to_arrow_table()
        return len(added) - added["flag"].null_count, pc.sum(added["flag"], min_count=0).as_py()


def by_key(
    con: DuckDBPyConnection, name: str, marks: Mapping[Key, int | None]
) -> AbstractContextManager[None]:
    """Let SQL read a time or slot for each series, as the columns `series` and `mark`."""
    columns = {"series": pa.array(marks, pa.string()), "mark": pa.array(marks.values(), pa.int64())}
    return arrow_view(con, name, pa.table(columns))
