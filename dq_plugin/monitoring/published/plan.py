"""What is learned of each series once: its grid, cycle, transform and scale."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dq_plugin.monitoring.calendars import DAY, Floats, Ints
from dq_plugin.monitoring.grid import Grid, Points
from dq_plugin.monitoring.published import period
from dq_plugin.monitoring.published.windows import LEVEL_POINTS, SPANS, Rhythm, fill_gaps, levels

_SCALE_POINTS = 4096


@dataclass(frozen=True)
class Plan(Grid):
    """How a series is read.

    Attributes:
        period: The cycle in days: 1, 7, or 0 for none.
        start: The wall-clock step at which a cycle begins.
        knee: Values are logged from about here up; 0 if they are not logged.
        scale: The usual error of a plain forecast, after the transform.
        size: The usual magnitude of a value, which tells a change from rounding.
    """

    period: int = 0
    start: int = 0
    knee: float = 0.0
    scale: float = 0.0
    size: float = 0.0

    @property
    def day(self) -> int:
        return round(DAY / self.step)

    def clock(self, slots: Ints) -> Ints:
        """The steps as the wall clock counts them: equal modulo `day` at equal times of day."""
        if self.step == DAY:
            return slots
        return slots + (self.offsets(self.times(slots)) + self.step // 2) // self.step

    def stretch(self, slots: Ints) -> Floats:
        """By what share each step is longer or shorter than most, as a day of 23 or 25 hours is."""
        return np.abs(self.times(slots + 1) - self.times(slots) - self.step) / self.step

    def inherited(self, grid: Grid, points: Points) -> "Plan":
        """This cycle and transform, for a series of which only these first points are known."""
        knee = _knee(points.values) if self.knee and (points.values > 0).all() else 0.0
        return _scaled(replace(self, origin=grid.origin, knee=knee), points)

    @property
    def rhythm(self) -> Rhythm:
        # A coarse step has few points to average noise over, so it looks back over more cycles.
        cycles = 5 if self.day > 24 else 7
        span = max(1, round(self.day / 48 / SPANS))
        return Rhythm(self.day, self.period, cycles, self.start, span, self.period * self.day + LEVEL_POINTS)

    def transform(self, values: Floats) -> Floats:
        """asinh is a log that also takes the zeros and negative values that an outage brings."""
        # Some feeds mark a fault with the largest double, whose square would overflow.
        values = np.clip(values, -1e50, 1e50)
        return np.arcsinh(values / self.knee) if self.knee else values

    def restore(self, values: Floats) -> Floats:
        return np.sinh(np.clip(values, -700, 700)) * self.knee if self.knee else values

    def other_levels(self, x: Floats, clock: Ints, places: Ints) -> Floats:
        """The plain forecasts with the log if this plan has none, and without if it has.

        After a level shift, nothing tells whether the cycle will grow with the level. Either is no news.
        """
        other = replace(self, knee=0.0 if self.knee or not self.period else self.size / 20)
        found = levels(other.transform(self.restore(x)), clock, places, self.rhythm)
        return self.transform(other.restore(found))

    def runs(self, points: Points) -> Iterator[Points]:
        """The points, cut wherever a gap is so long that nothing before it is of use."""
        cuts = np.flatnonzero(np.diff(points.slots) > self.rhythm.reach) + 1
        return map(Points._make, zip(*(np.split(column, cuts) for column in points), strict=True))

    def lay_out(self, points: Points, history: Floats, first: int) -> tuple[Floats, Ints, Ints]:
        """The transformed and filled steps from slot `first` on, their clock, and the points' places."""
        places = points.slots - first
        x = np.full(places[-1] + 1, np.nan)
        x[: len(history)], x[places] = history, self.transform(points.values)
        clock = self.clock(first + np.arange(len(x)))
        fill_gaps(x, clock, self.rhythm)
        return x, clock, places


def learn_plan(grid: Grid, points: Points) -> Plan:
    """Read the cycle, the transform and the scale from a series' training points."""
    plan = Plan(grid.step, grid.origin, grid.zone)
    points = max(plan.runs(points), key=lambda run: len(run.slots))
    clock = plan.clock(points.slots)
    steps = np.arange(clock.min(), clock.max() + 1)
    x = pd.Series(plan.transform(points.values)).groupby(clock).first().reindex(steps).ffill().to_numpy()
    if days := period.find_period(x, plan.day):
        length = days * plan.day
        plan = replace(plan, period=days, knee=_knee(x) if period.noise_follows_level(x, length) else 0.0)
        plan = replace(plan, start=int(steps[period.find_start(plan.transform(x), length)] % length))
    return _scaled(plan, points)


def _knee(values: Floats) -> float:
    return float(np.quantile(values[values > 0], 0.05)) / 2


def _scaled(plan: Plan, points: Points) -> Plan:
    """The plan with the scale and size of these points."""
    points = max(plan.runs(points), key=lambda run: len(run.slots))
    x, clock, places = plan.lay_out(points, np.empty(0), points.slots[0])
    settled = places[places >= plan.rhythm.warm_up]
    places = (settled if len(settled) else places)[-_SCALE_POINTS:]
    errors = np.abs(x[places] - levels(x, clock, places, plan.rhythm))
    # The worst errors are most likely incidents, unless they are all that there is.
    scale = np.minimum(errors, np.quantile(errors, 0.98)).mean() or errors.mean()
    return replace(plan, scale=float(scale), size=float(np.median(np.abs(points.values))))
