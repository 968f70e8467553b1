"""What training learns of each series: its transform, its calendar effects and its closed steps."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from dq_plugin.monitoring.calendars import DAY, HOLIDAY, SUNDAY, WEEK, WEEKLY, Calendar, Floats, Ints
from dq_plugin.monitoring.forecast import Effects, errors, learn_effects
from dq_plugin.monitoring.grid import Grid, Points

KNEE = 3.0
"""Values are logged from so many times their noise up. Below that, a log would magnify chance."""

SWING, BUSY = 1.5, 8.0
"""Traffic's busy hours are so many times its quiet ones, unlike a latency's, and so many times its knee."""

EXTREME_HOURS = 0.125
"""A day's busy, quiet or steady hours are this share of it: three hours, more than a nightly job takes."""

PRIOR_POINTS = 12
"""A class's noise counts for as much as the whole series' once it has so many points."""

SPREAD_SHARE = 0.25
"""An hour is noisy if it is so on all but this share of days, unlike a burst that came twice by chance."""

NOISIER = 0.5
"""Hours also differ by luck, so an hour's limit widens only once its noise is this share above the usual."""

CLOSED_SHARE = 0.2
"""A time of the week is closed if it had rows this seldom, while the other times lacked them as seldom."""

STUCK_CHANCE = 1e-6
"""A value is stuck when chance would repeat it so often only once in a million points."""

MOST_REPEATS = 0.2
"""A series that repeats its last value more often than this rests by nature, and is never stuck."""

MOST_POINTS = 100_000
"""Training reads a series' last ten weeks of minutes, or all of a longer step."""

NEW_DAYS = 28
"""A series that training did not see learns from all its errors for so long, as others did in training."""


@dataclass(frozen=True)
class Plan(Grid):
    """How a series is read.

    Attributes:
        knee: Values are logged from about here up; 0 if they are not logged.
        slope, tables: Its `Effects`.
        spreads: The noise at each hour of the day, or on each weekday, as a share of the usual.
        closed: The weekday classes that have no rows, or only zeros.
        repeats: How often in a row a value may recur; 0 for any number of times.
        trained: The last step that training saw.
    """

    holidays: str | None = None
    knee: float = 0.0
    slope: float = 0.0
    tables: dict[str, list[float]] = field(default_factory=dict)
    spreads: list[float] = field(default_factory=lambda: [1.0] * 24)
    closed: list[int] = field(default_factory=list)
    repeats: float = 0.0
    trained: int = 0

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.step, self.holidays)

    @property
    def period(self) -> int:
        """The cycle in days, or 0 for none."""
        return 7 if self.tables.keys() & WEEKLY else int("hour" in self.tables)

    def transform(self, values: Floats) -> Floats:
        """asinh is a log that also takes the zeros and negative values that an outage brings."""
        # Some feeds mark a fault with the largest double, whose square would overflow.
        values = np.clip(values, -1e50, 1e50)
        return np.arcsinh(values / self.knee) if self.knee else values

    def restore(self, values: Floats) -> Floats:
        return np.sinh(np.clip(values, -700, 700)) * self.knee if self.knee else values

    def effects(self, wall: Ints, holidays: str | None) -> Floats:
        tables = {term: np.array(table)[:, None] for term, table in self.tables.items()}
        return Effects(Calendar(self.step, holidays), np.array([self.slope]), tables).at(wall)[:, 0]

    def noise_classes(self, wall: Ints) -> Ints:
        if self.step == DAY:
            return self.calendar.classes("weekday", wall)[0]
        return wall % DAY * 24 // DAY * (self.step < DAY)

    def is_open(self, slots: Ints) -> Any:
        """A holiday opens nothing that is closed on its weekday."""
        wall = self.wall(slots)
        return self.is_open_on(wall, self.holidays) & self.is_open_on(wall, None)

    def is_open_on(self, wall: Ints, holidays: str | None) -> Any:
        return ~np.isin(Calendar(self.step, holidays).classes("weekday", wall)[0], self.closed)

    def later(self, slots: Ints, steps: int) -> Ints:
        """The slots that come so many open steps after these."""
        following = np.arange(slots[0] + 1, slots[-1] + 2 + steps * 7 * self.calendar.day * bool(self.closed))
        following = np.append(following[self.is_open(following)], following[-1] + 1 + np.arange(steps))
        return following[np.searchsorted(following, slots, "right") + steps - 1]

    def inherited(self, grid: Grid, points: Points) -> Self:
        """For a series of which only these first points are known. Only logged effects hold at any scale."""
        knee = _knee(points.values, self.step, 1) if self.knee else 0.0
        tables = {term: table if knee else [0.0] * len(table) for term, table in self.tables.items()}
        trained = int(points.slots[0]) + NEW_DAYS * DAY // self.step
        return replace(self, origin=grid.origin, knee=knee, slope=0.0, tables=tables, trained=trained)


def learn_plan(grid: Grid, points: Points, holidays: str | None) -> Plan:
    points = points.part(points.slots > points.slots[-1] - MOST_POINTS)
    plan = Plan(grid.step, grid.origin, grid.zone, holidays, trained=int(points.slots[-1]))
    slots = np.arange(points.slots[0], points.slots[-1] + 1)
    wall, values = plan.wall(slots), pd.Series(points.values, points.slots).reindex(slots).to_numpy()
    knee = _knee(plan.transform(values), plan.step, 7 if plan.step == DAY else 1)
    knee *= plan.step >= DAY or _is_traffic(values, plan.noise_classes(wall), knee)
    plan = replace(plan, knee=knee, closed=_closed(plan.calendar, wall, np.nan_to_num(values) != 0))
    is_open = plan.is_open(slots)
    effects = learn_effects(plan.calendar, wall, plan.transform(values)[:, None], is_open)
    sizes = abs(errors((plan.transform(values)[:, None] - effects.at(wall))[is_open]))[:, 0]
    return replace(
        plan,
        slope=float(effects.slope[0]),
        tables={term: table[:, 0].tolist() for term, table in effects.tables.items()},
        spreads=_spreads(plan, sizes, plan.noise_classes(wall[is_open])),
        repeats=_repeats(points.values[plan.is_open(points.slots)]),
    )


def _knee(values: Floats, step: int, lag: int) -> float:
    """From the noise of the lowest values, such as a weekend's. A series that goes below 0 is not logged."""
    before, changes = values[:-lag], abs(values[lag:] - values[:-lag])
    # A daily or longer figure's jump to a spike is no noise of its low values, and would hide its falls.
    height = np.maximum(before, values[lag:]) if step >= DAY else before
    is_known = (height > 0) & ~np.isnan(changes)
    if not is_known.any() or np.nanquantile(values, 0.05) < 0:
        return 0.0
    return KNEE * float(np.median(changes[is_known & (height <= np.quantile(height[is_known], 0.25))]))


def _is_traffic(values: Floats, hours: Ints, knee: float) -> bool:
    """Traffic changes in proportion to its level, as daily figures do. A log would squeeze others' spikes."""
    quiet, busy = pd.Series(values).groupby(hours).median().quantile([EXTREME_HOURS, 1 - EXTREME_HOURS])
    return bool(busy > max(SWING * quiet, BUSY * knee))


def _closed(calendar: Calendar, wall: Ints, has_value: Any) -> list[int]:
    if calendar.step > DAY or np.ptp(wall) < 2 * WEEK - DAY:
        return []
    classes, count = calendar.classes("weekday", wall)
    week = pd.Series(has_value).groupby(classes).mean().reindex(range(count)).to_numpy(copy=True)
    days = week.reshape(HOLIDAY + 1, -1)
    # Few firms keep every holiday, so holidays are closed unless nearly all have had rows.
    days[HOLIDAY] = np.where(np.isnan(days[HOLIDAY]), days[SUNDAY], days[HOLIDAY] > 1 - CLOSED_SHARE)
    others = has_value[week[classes] > CLOSED_SHARE]
    return (
        np.flatnonzero(week <= CLOSED_SHARE).tolist()
        if others.sum() > (1 - CLOSED_SHARE) * len(others)
        else []
    )


def _spreads(plan: Plan, sizes: Floats, classes: Ints) -> list[float]:
    """Each class's usual error over that of all, and nearer to 1 where it has few points.

    An error counts for an hour either side, so that a nightly job may start a little early or late.
    Traffic is measured against its steadiest hours, or the noise of its long nights would hide a loss by day.
    """
    hour = plan.calendar.day // 24
    share, luck = (0.5, 0.0) if not hour else (EXTREME_HOURS, 0.0) if plan.knee else (0.5, NOISIER)
    worst = pd.Series(sizes).rolling(2 * hour + 1, min_periods=1, center=True).max().dropna()
    by_class = worst.groupby(classes[worst.index])
    usual, counts = by_class.quantile(SPREAD_SHARE if hour else 0.5), by_class.count()
    spreads = (usual / (usual.quantile(share) or np.nan) * counts + PRIOR_POINTS) / (counts + PRIOR_POINTS)
    return list((spreads / (1 + luck)).reindex(range(24)).fillna(1.0).clip(lower=1))


def _repeats(values: Floats) -> float:
    """The longest run is left out, as it may be an incident."""
    runs = np.sort(np.diff(np.flatnonzero(np.diff(values, prepend=np.nan, append=np.nan) != 0)))[:-1] - 1
    chance = (runs.sum() + 1) / (runs.sum() + len(runs) + 1)
    return float(max(np.log(STUCK_CHANCE) / np.log(chance), 2 * runs[-1])) if chance < MOST_REPEATS else 0.0
