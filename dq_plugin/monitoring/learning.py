"""Learn a plan for each series of a table, and one graph for them all."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta

import numpy as np

from dq_plugin.db.errors import DataError
from dq_plugin.monitoring import detectors, networks
from dq_plugin.monitoring.grid import (
    DAY,
    MINUTE,
    Floats,
    Ints,
    Key,
    Observations,
    Points,
    find_grid,
    usual_step,
)
from dq_plugin.monitoring.incremental import Watch, gridded
from dq_plugin.monitoring.plan import FEWEST_POINTS, Plan, learn_plan
from dq_plugin.monitoring.scoring import Scoring
from dq_plugin.monitoring.windows import SPANS, STEPS, Windows, cut_windows

SAMPLE_POINTS = 40_000


def learn(
    rows: Mapping[Key, Observations], scoring: Scoring, zone: str | None, seed: int
) -> tuple[dict[Key, Watch], bytes]:
    """Series with too few points get no watch. They are taken up when they are first scored."""
    intervals = {key: np.diff(np.unique(each.times)).astype(np.int64) for key, each in rows.items()}
    enough = {key: each for key, each in intervals.items() if len(each) + 1 >= FEWEST_POINTS}
    watches, series = {}, []
    for key, step in _steps(enough, counts=scoring.counts).items():
        times = rows[key].times
        points = gridded(grid := find_grid(times, step, zone), rows[key], scoring, int(times[-1]))
        plan = learn_plan(grid, points)
        watches[key] = Watch(plan, _note(plan, points), is_trained=True)
        series.append((plan, points))
    return watches, _learn_graph(series, seed)


def _steps(intervals: Mapping[Key, Ints], *, counts: bool) -> dict[Key, int]:
    """Each series' own step if it has a usable one, or else the table's. Counts are too sparse to tell."""
    if not intervals:
        raise DataError(
            f"A monitor needs a series with values at {FEWEST_POINTS} different times or more. "
            "Check --time, --series and --where, or wait for more history."
        )
    shared = usual_step(np.concatenate(list(intervals.values())), counts=counts)
    if not MINUTE <= shared <= DAY:
        remedy = (
            "Watch a view with GROUP BY date_trunc('minute', ...)" if shared < MINUTE else "Group them by day"
        )
        raise DataError(
            f"The rows are about {timedelta(microseconds=shared)} apart, and a monitor takes steps from a "
            f"minute to a day. {remedy}."
        )
    own = {key: shared if counts else usual_step(each, counts=False) for key, each in intervals.items()}
    return {key: step if MINUTE <= step <= DAY else shared for key, step in own.items()}


def _note(plan: Plan, points: Points) -> str | None:
    days = (points.slots[-1] - points.slots[0] + 1) / plan.day
    wants = {
        "a daily cycle (2 days)": days < 2,
        "a weekly cycle (14 days)": days < 14,
        "a settled alert limit (200 points)": len(points.slots) < 200,
    }
    lacking = ", ".join(want for want, is_lacking in wants.items() if is_lacking)
    return f"too short to learn {lacking}" if lacking else None


def _learn_graph(series: Sequence[tuple[Plan, Points]], seed: int) -> bytes:
    """Windows are levelled and scaled, so series of any size and step can teach the same networks."""
    rng = np.random.default_rng(seed)
    share = max(SAMPLE_POINTS // len(series), 1)
    drawn, values = zip(*(part for each in series for part in _sample(*each, share, rng)), strict=True)
    windows = Windows(*map(np.concatenate, zip(*drawn, strict=True)))
    change = np.concatenate(values) - windows.level
    targets = np.divide(change, windows.unit, out=np.zeros_like(change), where=windows.unit > 0)
    # Beyond this the loss has a constant slope anyway, and float32 could overflow.
    targets = np.clip(targets, -100, 100).astype(np.float32)
    lstm = networks.train("LSTM", windows.history.reshape(len(targets), STEPS, -1), targets, seed)
    gru = networks.train("GRU", windows.around.reshape(len(targets), SPANS, -1), targets, seed)
    return detectors.write_graph(lstm, gru, detectors.references(windows.context, seed), seed)


def _sample(
    plan: Plan, points: Points, count: int, rng: np.random.Generator
) -> Iterator[tuple[Windows, Floats]]:
    """About `count` of a series' windows, and the values that they lead to."""
    for run in plan.runs(points):
        x, clock, places = plan.lay_out(run, np.empty(0), run.slots[0])
        ready = places[places >= min(plan.rhythm.warm_up, places[-1])]
        size = min(len(ready), -(-count * len(places) // len(points.slots)))
        chosen = np.sort(rng.choice(ready, size, replace=False))
        yield cut_windows(x, clock, chosen, plan.rhythm, plan.scale), x[chosen]
