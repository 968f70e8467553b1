"""A watch's part of the page: its batches by its columns, and a plot for each change."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection

from dq_plugin.db.quoting import literal
from dq_plugin.db.sqlfiles import query
from dq_plugin.monitoring.watching.measuring import WHOLE
from dq_plugin.monitoring.watching.registry import Watch
from dq_plugin.monitoring.watching.store import Store
from dq_plugin.monitoring.watching.summary import read_incidents
from dq_plugin.reporting.charts import Axis, Card, Plot, Table
from dq_plugin.reporting.parts import Part
from dq_plugin.reporting.privacy import Privacy

_MOST_BATCHES = 60
_MOST_COLUMNS = 40
_MOST_PLOTS = 24
_LEAD = 30
"""A plot starts so many batches before its change."""
_TITLES = {"rows": "Rows", "level": "Geometric mean"}


@dataclass(frozen=True)
class Grid:
    """For each column, a style and a note for each batch."""

    labels: Sequence[str]
    rows: dict[str, list[tuple[str, str]]]
    left_out: int


class WatchSection(Part):
    """A watch's notes name no rare value and no person, so they need no masking."""

    def __init__(self, con: DuckDBPyConnection, privacy: Privacy, watch: Watch) -> None:
        super().__init__(privacy)
        self._con, self._watch, self._store = con, watch, Store(con, watch)
        self.name, self.ongoing = watch.name, False
        self.grid: Grid | None = None
        with self._attempt("the batches"):
            self._batches = self._store.batches()
            incidents = read_incidents(con, watch)
            self.ongoing = any(each.is_ongoing for each in incidents)
            self.facts = {"Batches": f"{len(self._batches):,}", "Incidents": f"{len(incidents):,}"}
            self.facts |= {"A batch is": f"one {watch.state.grain}"} if watch.state.grain else {}
            if self._batches:
                self.grid = self._grid()
                self._draw(con.execute(query("reporting/watch_leads", **self._store.tables)).fetchall())

    def _grid(self) -> Grid:
        positions = list(self._batches)[-_MOST_BATCHES:]
        statement = query("reporting/watch_cells", **self._store.tables, first=positions[0])
        cells = {
            (position, name): ("bad", flagged)
            if flagged
            else ("warn", accepted)
            if accepted
            else ("good" * is_judged, "")
            for position, name, is_judged, flagged, accepted in self._con.execute(statement).fetchall()
        }
        found = {name for _, name in cells}
        changed = {name for (_, name), (_, note) in cells.items() if note}
        names = [x for x in dict.fromkeys([WHOLE, *self._watch.state.columns, *sorted(found)]) if x in found]
        shown = set(sorted(names, key=lambda x: x != WHOLE and x not in changed)[:_MOST_COLUMNS])
        rows = {name: [cells.get((x, name), ("", "")) for x in positions] for name in names if name in shown}
        return Grid([self._batches[x].label for x in positions], rows, len(names) - len(shown))

    def _draw(self, leads: Sequence[tuple[Any, ...]]) -> None:
        listed = []
        for position, column, metric, subject, note, is_standing, last in leads:
            first, end = (self._batches[x].label if x in self._batches else "" for x in (position, last))
            when = first if first == end else f"{first} to {end}"
            if (
                not is_standing
                and len(self.cards) < _MOST_PLOTS
                and (plot := self._plot(position, column, metric, subject))
            ):
                self.cards.append(Card(f"{column or 'The whole batch'}, {when}", note, plot))
            else:
                listed.append((when, note))
        if listed:
            note = "Changes of the table as a whole, and those without a plot."
            self.cards.insert(0, Card("Other changes", note, Table(("Batch", "Change"), listed), wide=True))

    def _plot(self, position: int, column: str | None, metric: str, subject: str | None) -> Plot | None:
        turns = {x: turn for turn, x in enumerate(self._batches)}
        start = max(turns[position] - _LEAD, 0)
        shown = list(self._batches)[start : start + _MOST_BATCHES]
        statement = query(
            "reporting/watch_series",
            **self._store.tables,
            column=literal(column or WHOLE),
            metric=literal(metric),
            subject=literal(subject),
            kind=literal("values" if metric == "codes" else "shapes"),
            first=shown[0],
            last=shown[-1],
        )
        found = self._con.execute(statement).fetchall()
        # The level of a few rows tells much of each.
        found = [x for x in found if metric != "level" or self._privacy.may_sum(self._batches[x[0]].rows)]
        if not any(x[0] == position for x in found):
            return None
        values = [each for x in found for each in x[1:3] if each is not None]
        title, is_share = _TITLES.get(metric, "Share of the rows"), metric not in ("rows", "level")
        is_log = metric == "level" and max(values) > 10 * min(values)
        y = _powers(title, values) if is_log else Axis.covering(title, [0, *values], percent=is_share)
        ticks = {
            float(turns[x]): self._batches[x].label[:16]
            for x in (shown[0], shown[len(shown) // 2], shown[-1])
        }
        plot = Plot(Axis("", start - 1, start + len(shown), ticks), y)
        x, value, expected, low, high = (
            [turns[each[0]] for each in found],
            *([_height(each[i], is_log) for each in found] for i in range(1, 5)),
        )
        plot.band(zip(x, low, high, strict=True), "first faint", "not flagged")
        plot.line(zip(x, expected, strict=True), "guide", "expected")
        plot.line(zip(x, value, strict=True), "first", "found")
        plot.dots([(x[i], value[i]) for i, each in enumerate(found) if each[-1]], "bad", "flagged")
        return plot


def _powers(title: str, values: Sequence[float]) -> Axis:
    low, high = math.floor(math.log10(min(values))), math.ceil(math.log10(max(values)))
    ticks = range(low, high + 1, math.ceil((high - low) / 6))
    return Axis(title, low, high, {i: f"{10**i:,}" if -4 <= i <= 4 else f"1e{i}" for i in ticks})


def _height(value: float | None, is_log: bool) -> float:
    return math.nan if value is None else math.log10(max(value, 1e-300)) if is_log else value
