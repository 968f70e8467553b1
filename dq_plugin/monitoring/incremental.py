"""Turn each series' unsettled rows into the rows of the results table."""

import hashlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa

from dq_plugin.monitoring.engine import Engine
from dq_plugin.monitoring.grid import Key, Observations, Points, find_grid

RESULTS = pa.schema(
    {"series": pa.string(), "slot": pa.int64(), "time": pa.int64(), "missing": pa.int64()}
    | dict.fromkeys(("value", "expected", "lower", "upper", "score"), pa.float64())
    | {"votes": pa.int32(), "is_high": pa.bool_(), "has_rows": pa.bool_()}
    | {"cause": pa.string(), "until": pa.int64()}
)
_NO_ROWS = Observations(np.empty(0, np.int64), np.empty(0))


@dataclass(frozen=True)
class Watch:
    """A series as a monitor knows it.

    Attributes:
        plan: How its engine reads it.
        note: What its training history was too short for.
        is_trained: Whether the plan is its own. Otherwise it is the commonest one, at this series' scale.
        cleared: The first and last time of each incident that a reviewer has cleared.
        slot: The last settled step. All later ones are judged again at each refresh.
        since: No row before this time is unsettled.
        state: The engine's, at `slot`.
        digest: Of the unsettled points. While it holds, their results do.
        checksum: Of the rows up to `settled`. While it holds, the state does.
    """

    plan: Any
    note: str | None
    is_trained: bool
    cleared: list[list[int]] | None = None
    slot: int | None = None
    since: int | None = None
    state: bytes | None = None
    digest: str | None = None
    checksum: int = 0

    @property
    def settled(self) -> int | None:
        """No row after this time is settled. A day can have 25 hours."""
        return None if self.since is None else self.since + self.plan.step * 25 // 24

    def holds(self, version: bytes, checksum: int, latest: int) -> bool:
        """Whether its state can be read, and is still that of the table's rows."""
        is_readable = self.slot is not None and (self.state or b"").startswith(version)
        return is_readable and self.checksum == checksum and self.slot <= self.plan.last_due(latest)

    def reset(self) -> "Watch":
        return Watch(self.plan, self.note, self.is_trained, self.cleared)


def engine_for(settings: Mapping[str, Any], graph: bytes = b"") -> Any:
    """Any setting of the published method asks for it. Release 0.1.0 stored `combine` with each monitor."""
    if settings["combine"] or settings["votes"] or settings["rule"] == "paper" or settings["forecast"]:
        from dq_plugin.monitoring.published.engine import Engine as Published

        return Published(settings, graph)
    return Engine(settings)


def score_unsettled(
    engine: Engine, watches: Mapping[Key, Watch], rows: Mapping[Key, Observations], latest: int, threads: int
) -> tuple[dict[Key, Watch], pa.Table]:
    """The watches that changed, and their results for every step that was not settled before."""
    plans = [watch.plan for watch in watches.values() if watch.is_trained]
    kinds = [(plan.step, plan.period, plan.knee > 0) for plan in plans]
    usual, counts = plans[kinds.index(mode(kinds))], engine.settings["counts"]

    def score_series(key: Key) -> tuple[Watch, list[pa.Table]]:
        watch, own = watches.get(key), rows.get(key, _NO_ROWS)
        if watch is None or (watch.slot is None and not watch.is_trained):
            grid = find_grid(own.times[:1], usual.step, usual.zone)
            first = grid.points(own, latest, counts=counts).part(slice(engine.fewest_points))
            note = "too new to train on, and read like most other series"
            watch = Watch(usual.inherited(grid, first), note, False, watch.cleared if watch else None)
        points = watch.plan.points(own, latest, watch.slot, counts=counts)
        if _digest(watch, points, latest) == watch.digest:
            return watch, []
        gaps = _gaps(watch, points, latest)
        watch, judged = _judge(engine, watch, points)
        judged = [columns | {"has_rows": np.isin(columns["time"], own.times)} for columns in judged]
        return replace(watch, digest=_digest(watch, points, latest)), [
            _table(key, x) for x in (*judged, gaps)
        ]

    keys = [*rows, *(key for key, watch in watches.items() if key not in rows and watch.slot is not None)]
    with ThreadPoolExecutor(threads) as pool:
        scored = dict(zip(keys, pool.map(score_series, keys), strict=True))
    changed = {key: watch for key, (watch, _) in scored.items() if watch != watches.get(key)}
    results = [table for _, tables in scored.values() for table in tables]
    return changed, pa.concat_tables([RESULTS.empty_table(), *results]).combine_chunks()


def _judge(engine: Engine, watch: Watch, points: Points) -> tuple[Watch, list[dict[str, Any]]]:
    """Judge the points, and settle all but the last `late` of them."""
    # An inherited plan is not final until the points that it is scaled by are.
    settled = len(points.slots) - int(engine.settings["late"])
    settled = settled if settled >= (engine.fewest_points if watch.slot is None else 1) else 0
    starts, ends = np.sort(np.reshape(watch.cleared or [], (-1, 2)), axis=0).T
    found = []
    for part, settles in ((points.part(slice(settled)), True), (points.part(slice(settled, None)), False)):
        if len(part.slots):
            is_cleared = np.searchsorted(starts, part.times, "right") > np.searchsorted(ends, part.times)
            state, verdicts = engine.advance(watch.plan, watch.slot, watch.state, part, is_cleared)
            columns = {
                "slot": part.slots,
                "time": part.times,
                "value": part.values,
                "missing": 0 * part.slots,
            }
            found.append(columns | verdicts)
            if settles:
                watch = replace(watch, slot=int(part.slots[-1]), since=int(part.times[-1]), state=state)
    return watch, found


def _gaps(watch: Watch, points: Points, latest: int) -> dict[str, Any]:
    """A row for each run of missing steps, the silence between the last point and the table's included."""
    first = points.slots[0] if watch.slot is None else watch.slot + 1
    steps = np.arange(first, points.slots.max(initial=watch.plan.last_due(latest)) + 1)
    absent = np.delete(steps, points.slots - first)
    absent = absent[watch.plan.is_open(absent)]
    _, at, missing = np.unique(np.searchsorted(points.slots, absent), return_index=True, return_counts=True)
    time, until = watch.plan.times(absent[at]), watch.plan.times(absent[at + missing - 1])
    return {"slot": absent[at], "time": time, "until": until, "missing": missing, "has_rows": missing < 0}


def _digest(watch: Watch, points: Points, latest: int) -> str:
    unsettled = points if watch.slot is None else points.part(points.slots > watch.slot)
    content = b"%d %b%b" % (
        watch.plan.last_due(latest),
        unsettled.times.tobytes(),
        unsettled.values.tobytes(),
    )
    return hashlib.sha256(content).hexdigest()


def _table(key: Key, columns: Mapping[str, Any]) -> pa.Table:
    count = len(columns["slot"])
    arrays = [pa.repeat(pa.scalar(key, pa.string()), count)] + [
        pa.array(columns[name], type, from_pandas=True) if name in columns else pa.nulls(count, type)
        for name, type in zip(RESULTS.names[1:], RESULTS.types[1:], strict=True)
    ]
    return pa.table(arrays, schema=RESULTS)
