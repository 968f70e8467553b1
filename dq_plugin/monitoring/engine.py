"""The default method: a plan for each series, and verdicts from one forecast and one limit."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dq_plugin.monitoring import forecast
from dq_plugin.monitoring.calendars import DAY, WEEK, YEAR, Calendar, Floats
from dq_plugin.monitoring.countries import guess_holidays
from dq_plugin.monitoring.grid import Grid, Points
from dq_plugin.monitoring.judge import MEMORY, STEP, Arrays, Pace, judge
from dq_plugin.monitoring.limit import Tail
from dq_plugin.monitoring.plan import Plan, learn_plan

BLOCK = 60
"""Errors within a day come in bursts, so the limit learns from the worst of each block of so many points.
A block is half a day at most, and longer steps count singly."""

SHORT_LEVEL_POINTS = 24
"""For the same reason, the level is a median of more points there. They are a whole cycle of hours."""

PEAKS, PEAK_YEARS = 1024, 2
"""The limit remembers so many blocks, which are six weeks of minutes, or at most so many years.
A young business is far less steady than it later becomes."""

FEWEST_PEAKS = 5
"""Fewer blocks than this give no limit."""

BURST_POINTS = 5
"""A burst is averaged over so many points: most incidents last longer, and most harmless blips do not."""

SLOW_DAYS = 56
"""A drift is measured from the level's average over eight weeks, or so many longer steps."""

AVERAGE_MARGIN = 0.15
"""Each moving average adds false alarms of its own, so it must pass its limit by this share."""

NEWEST_SHARE = 0.25
"""A drift's limit leaves out this share of the history, the newest, or a slow leak would raise it."""

CYCLES = 6
"""The daily or weekly effects follow their errors over about so many cycles."""

DOUBT_POINTS = 28
"""After a shift, a return to the former level is no news for so many points, or a day if that is longer."""

AGAIN_SHARE = 0.5
"""A failure has come again if it has this share of its last size, and so is nearer to that than to normal."""

_WRONG, _DRIFTING, _STUCK = range(3)


class Engine:
    """`published.engine.Engine` has the same members."""

    plan = Plan
    graph = b""
    fewest_points = 8
    longest_step = YEAR // 4
    state_version = b"dq-median 5\n"
    """Begins a stored state. Any change to its layout or meaning takes a new number."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings = settings

    def learn(self, series: Sequence[tuple[Grid, Points]]) -> list[Plan]:
        holidays = self.settings["holidays"]
        holidays = None if holidays == "none" else holidays or guess_holidays(series)
        Calendar(DAY, holidays).days_off(np.array(["2000"], "M8[D]"))  # Refuses an unknown place at any step.
        return [learn_plan(grid, points, holidays) for grid, points in series]

    def advance(
        self, plan: Plan, _slot: int | None, state: bytes | None, points: Points, is_cleared: Any
    ) -> tuple[bytes, dict[str, Any]]:
        """The state after some later points, and their columns of results. NaN stands for no verdict."""
        pace = _pace(plan)
        size = forecast.LEVEL_POINTS if pace.day == 1 else SHORT_LEVEL_POINTS
        habits = 7 * pace.day if plan.step < WEEK else round(YEAR / plan.step)
        blocks = min(PEAKS, round(PEAK_YEARS * max(YEAR / plan.step / pace.block, 12)))
        cycle = plan.period * pace.day or 1
        undo = min(cycle, pace.day) if pace.day > 1 else cycle  # A day's new shape holds on every weekday.
        sizes = [size, size, cycle, undo, habits, habits, len(pace.spans) * 2 * blocks]
        memory, numbers = np.zeros(1, MEMORY), np.zeros(sum(sizes))
        memory["limits"] = np.inf
        if state is not None:
            raw = bytearray(zlib.decompress(state.removeprefix(self.state_version)))
            memory, numbers = np.frombuffer(raw, MEMORY, 1), np.frombuffer(raw, "<f8", offset=MEMORY.itemsize)
        *others, peaks = np.split(numbers, np.cumsum(sizes[:-1]))
        arrays = Arrays._make([*others, peaks.reshape(-1, 2, blocks)])
        judged = judge(memory[0], arrays, _steps(plan, points, is_cleared), pace)
        state = self.state_version + zlib.compress(memory.tobytes() + numbers.tobytes(), 1)
        return state, self._verdicts(plan, points, *judged)

    def _verdicts(self, plan: Plan, points: Points, forecasts: Floats, scores: Floats) -> dict[str, Any]:
        (expected, _, margin), rows = forecasts.T, np.arange(len(scores))
        changes = plan.transform(points.values)[:, None] - forecasts[:, [0, 1, 0]]
        # Neither rounding nor a change within `min_change` is an alert, nor a closed day's lack of rows.
        sizes = abs(np.clip(points.values, -1e50, 1e50)[:, None] - plan.restore(forecasts[:, :_STUCK]))
        floor = np.maximum(self.settings["min_change"], 1e-9 * abs(plan.restore(expected)) + 1e-200)
        scores[:, :_STUCK] = np.minimum(scores[:, :_STUCK], sizes / floor[:, None])
        scores[~plan.is_open(points.slots) & ((changes[:, 0] < 0) | (points.values == 0))] = 0
        is_stuck = scores[:, _STUCK] > 1
        is_out = is_stuck & (points.values == 0)
        cause = np.select([is_out, is_stuck], [_WRONG, _STUCK], scores[:, :_STUCK].argmax(axis=1))
        least = 0 if self.settings["counts"] else -np.inf
        band = {"expected": expected, "lower": expected - margin, "upper": expected + margin}
        return {name: np.maximum(plan.restore(each), least) for name, each in band.items()} | {
            "score": scores.max(axis=1),
            "is_high": (changes[rows, cause] > 0) & ~is_out,
            "cause": np.array([None, "drift", "stuck"])[cause],
            "until": plan.times(plan.later(points.slots, 2)) if plan.closed else [None] * len(rows),
        }


def _pace(plan: Plan) -> Pace:
    day = plan.calendar.day
    block = max(min(BLOCK, day // 2), 1)
    spans = [1, max(forecast.LEVEL_POINTS, day), *([BURST_POINTS, SHORT_LEVEL_POINTS] if day > 1 else [])]
    return Pace(
        spans=np.array(spans),
        day=day,
        block=block,
        fewest=FEWEST_PEAKS,
        doubt=max(DOUBT_POINTS, day),
        slow=float(SLOW_DAYS * day),
        cycles=float(CYCLES),
        average_margin=1 + AVERAGE_MARGIN,
        newest_share=NEWEST_SHARE,
        again_share=AGAIN_SHARE,
        repeats=plan.repeats,
        tail=Tail.of(block),
    )


def _steps(plan: Plan, points: Points, is_cleared: Any) -> Any:
    wall, is_open = plan.wall(points.slots), plan.is_open(points.slots)
    effect = plan.effects(wall, plan.holidays)
    # A holiday may be worked like any other day, and a closed day like the usual one.
    other = (
        np.where(plan.is_open_on(wall, None), plan.effects(wall, None), wall / plan.step * plan.slope)
        - effect
    )
    if plan.step == DAY and plan.knee:  # A day of 23 or 25 hours.
        other += np.log((plan.times(points.slots + 1) - plan.times(points.slots)) / DAY)
    steps = np.zeros(len(wall), STEP)
    steps["clock"] = (wall - plan.origin + plan.step // 2) // plan.step
    steps["value"], steps["effect"], steps["other"] = plan.transform(points.values), effect, other
    steps["spread"] = np.array(plan.spreads)[plan.noise_classes(wall)]
    steps["is_usual"], steps["is_cleared"] = is_open & (other == 0), is_cleared
    steps["is_training"] = points.slots <= plan.trained
    return steps
