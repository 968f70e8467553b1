"""Find each series' step, and have an engine learn their plans."""

from collections.abc import Mapping
from datetime import timedelta

import numpy as np

from dq_plugin.db.errors import DataError
from dq_plugin.monitoring.calendars import DAY, MINUTE, WEEK, YEAR
from dq_plugin.monitoring.engine import Engine
from dq_plugin.monitoring.grid import Grid, Key, Observations, Points, find_grid, usual_step
from dq_plugin.monitoring.incremental import Watch


def learn(engine: Engine, rows: Mapping[Key, Observations], zone: str | None) -> dict[Key, Watch]:
    """Series with too few points get no watch. They are taken up when they are first scored."""
    counts, series = engine.settings["counts"], {}
    intervals = {key: np.diff(np.unique(each.times)).astype(np.int64) for key, each in rows.items()}
    intervals = {key: each for key, each in intervals.items() if len(each) + 1 >= engine.fewest_points}
    if not intervals:
        raise DataError(
            f"A monitor needs a series with values at {engine.fewest_points} different times or more. "
            "Check --time, --series and --where, or wait for more history."
        )
    shared = usual_step(np.concatenate(list(intervals.values())), counts=counts)
    if not MINUTE <= shared <= engine.longest_step:
        raise DataError(
            f"The rows are about {timedelta(microseconds=shared)} apart. A monitor takes steps from a minute "
            "to a quarter, or with the LSTM to a day. Watch a view with GROUP BY date_trunc(...)."
        )
    for key, each in intervals.items():
        own = shared if counts else usual_step(each, counts=False)  # Counts are too sparse to tell.
        grid = find_grid(rows[key].times, own if MINUTE <= own <= engine.longest_step else shared, zone)
        series[key] = grid, grid.points(rows[key], int(rows[key].times[-1]), counts=counts)
    plans = zip(series, engine.learn(list(series.values())), strict=True)
    return {key: Watch(plan, _note(*series[key]), is_trained=True) for key, plan in plans}


def _note(grid: Grid, points: Points) -> str | None:
    length = int(np.ptp(points.slots) + 1) * grid.step
    wants = {
        "a daily cycle (2 days)": length < 2 * DAY,
        "a weekly cycle (14 days)": length < 2 * WEEK,
        "a yearly cycle (2 years)": length < 2 * YEAR - WEEK and grid.step >= WEEK,
        "a settled alert limit (200 points)": len(points.slots) < 200 and grid.step < WEEK,
    }
    lacking = ", ".join(want for want, is_lacking in wants.items() if is_lacking)
    return f"too short to learn {lacking}" if lacking else None
