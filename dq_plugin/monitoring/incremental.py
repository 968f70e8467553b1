"""Turn each series' unsettled rows into the rows of the results table."""

import hashlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from statistics import mode
from typing import Any

import numpy as np
import onnx
import pyarrow as pa

from dq_plugin.monitoring.grid import Grid, Key, Observations, Points, find_grid
from dq_plugin.monitoring.plan import FEWEST_POINTS, Plan, inherit_plan
from dq_plugin.monitoring.scoring import Scoring
from dq_plugin.monitoring.series import STATE_VERSION, State, advance
from dq_plugin.runtime.sessions import Session

RESULTS = pa.schema(
    {"series": pa.string(), "slot": pa.int64(), "time": pa.int64(), "missing": pa.int64()}
    | dict.fromkeys(("value", "expected", "lower", "upper", "score"), pa.float64())
    | {"votes": pa.int32(), "is_high": pa.bool_(), "has_rows": pa.bool_()}
)
_NO_ROWS = Observations(np.empty(0, np.int64), np.empty(0))


@dataclass(frozen=True)
class Watch:
    """A series as a monitor knows it.

    Attributes:
        note: What its training history was too short for.
        is_trained: Whether the plan is its own. Otherwise it is the commonest one, at this series' scale.
        slot: The last settled step. All later ones are judged again at each refresh.
        since: No row before this time is unsettled.
        state: The `State` at `slot`, as bytes.
        digest: Of the unsettled points. While it holds, their results do.
        checksum: Of the rows up to `settled`. While it holds, the state does.
    """

    plan: Plan
    note: str | None
    is_trained: bool
    slot: int | None = None
    since: int | None = None
    state: bytes | None = None
    digest: str | None = None
    checksum: int = 0

    @property
    def settled(self) -> int | None:
        """No row after this time is settled. A day can have 25 hours."""
        return None if self.since is None else self.since + self.plan.step * 25 // 24

    def holds(self, checksum: int, latest: int) -> bool:
        """Whether its state can be read, and is still that of the table's rows."""
        return (
            self.slot is not None
            and (self.state or b"").startswith(STATE_VERSION)
            and self.checksum == checksum
            and self.slot <= self.plan.last_due(latest)
        )

    def reset(self) -> "Watch":
        return Watch(self.plan, self.note, self.is_trained)


def score_unsettled(
    graph: bytes,
    scoring: Scoring,
    watches: Mapping[Key, Watch],
    rows: Mapping[Key, Observations],
    latest: int,
    threads: int,
) -> tuple[dict[Key, Watch], pa.Table]:
    """The watches that changed, and their results for every step that was not settled before."""
    session = Session(onnx.load_from_string(graph))
    usual = _commonest([watch.plan for watch in watches.values() if watch.is_trained])

    def score_series(key: Key) -> tuple[Watch, list[pa.Table]]:
        watch, own = watches.get(key), rows.get(key, _NO_ROWS)
        if watch is None or (watch.slot is None and not watch.is_trained):
            grid = find_grid(own.times[:1], usual.step, usual.zone)
            plan = inherit_plan(usual, grid, gridded(grid, own, scoring, latest).part(slice(FEWEST_POINTS)))
            watch = Watch(plan, "too new to train on, and read like most other series", is_trained=False)
        points = gridded(watch.plan, own, scoring, latest, watch.slot)
        if _digest(watch, points, latest) == watch.digest:
            return watch, []
        gaps = _gaps(watch, points, latest)
        watch, judged = _judge(session, scoring, watch, points)
        watch = replace(watch, digest=_digest(watch, points, latest))
        judged = [columns | {"has_rows": np.isin(columns["time"], own.times)} for columns in judged]
        return watch, [_table(key, columns) for columns in (*judged, gaps)]

    keys = [*rows, *(key for key, watch in watches.items() if key not in rows and watch.slot is not None)]
    with ThreadPoolExecutor(threads) as pool:
        scored = dict(zip(keys, pool.map(score_series, keys), strict=True))
    changed = {key: watch for key, (watch, _) in scored.items() if watch != watches.get(key)}
    results = [table for _, tables in scored.values() for table in tables]
    return changed, pa.concat_tables([RESULTS.empty_table(), *results]).combine_chunks()


def gridded(
    grid: Grid, rows: Observations, scoring: Scoring, latest: int, after: int | None = None
) -> Points:
    """A series' points after a slot. With counts, every step up to the table's latest time is one."""
    points = grid.points(rows, counts=scoring.counts)
    if after is not None:
        points = points.part(points.slots > after)
    if not scoring.counts:
        return points
    first = int(points.slots[0]) if after is None else after + 1
    return grid.with_zeros(points, first, int(points.slots.max(initial=grid.last_due(latest))))


def _judge(
    session: Session, scoring: Scoring, watch: Watch, points: Points
) -> tuple[Watch, list[dict[str, Any]]]:
    """Judge the points, and settle all but the last `late` of them."""
    plan, state = watch.plan, State()
    if watch.slot is not None and watch.state is not None:
        state = State.from_bytes(watch.slot, watch.state)
    # An inherited plan is not final until the points that it is scaled by are.
    settled = len(points.slots) - int(scoring.late)
    settled = settled if settled >= (FEWEST_POINTS if watch.slot is None else 1) else 0
    found = []
    for part, settles in ((points.part(slice(settled)), True), (points.part(slice(settled, None)), False)):
        if len(part.slots):
            state, usual, judged = advance(session, plan, state, part, scoring.strictness)
            columns = {"slot": part.slots, "time": part.times, "value": part.values}
            verdicts = scoring.verdicts(plan, part.values, usual, judged)
            found.append(columns | verdicts | {"missing": np.zeros_like(part.slots)})
            if settles:
                watch = replace(watch, slot=state.slot, since=int(part.times[-1]), state=state.to_bytes())
    return watch, found


def _gaps(watch: Watch, points: Points, latest: int) -> dict[str, Any]:
    """A row for each run of missing steps, the silence between the last point and the table's included."""
    before = [] if watch.slot is None else [watch.slot]
    slots = np.concatenate([np.array(before, np.int64), points.slots, [watch.plan.last_due(latest) + 1]])
    missing = np.diff(slots) - 1
    starts = slots[:-1][missing > 0] + 1
    return {
        "slot": starts,
        "time": watch.plan.times(starts),
        "missing": missing[missing > 0],
        "has_rows": np.zeros(len(starts), bool),
    }


def _digest(watch: Watch, points: Points, latest: int) -> str:
    unsettled = points if watch.slot is None else points.part(points.slots > watch.slot)
    return hashlib.sha256(
        b"%d %b%b" % (watch.plan.last_due(latest), unsettled.times.tobytes(), unsettled.values.tobytes())
    ).hexdigest()


def _table(key: Key, columns: Mapping[str, Any]) -> pa.Table:
    count = len(columns["slot"])
    arrays = [pa.repeat(pa.scalar(key, pa.string()), count)] + [
        pa.array(columns[name], type, from_pandas=True) if name in columns else pa.nulls(count, type)
        for name, type in zip(RESULTS.names[1:], RESULTS.types[1:], strict=True)
    ]
    return pa.table(arrays, schema=RESULTS)


def _commonest(plans: list[Plan]) -> Plan:
    kinds = [(plan.step, plan.period, plan.knee > 0) for plan in plans]
    return plans[kinds.index(mode(kinds))]
