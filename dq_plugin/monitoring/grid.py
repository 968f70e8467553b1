"""Put a series' rows on a regular grid. Times are microseconds since 1970, in UTC if they have a zone."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dq_plugin.db.errors import DataError
from dq_plugin.monitoring.calendars import DAY, MINUTE, MONTH, WEEK, Floats, Ints, as_dates

Key = str | None
"""A series' name, as text."""

MOST_ZEROS = 5_000_000
_ROUND_MINUTES = [1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 480, 720]
_ROUND_STEPS = np.array([*(MINUTE * each for each in _ROUND_MINUTES), DAY, WEEK, 2 * WEEK, MONTH, 3 * MONTH])


class Observations(NamedTuple):
    """A series' rows, by time and then by value, so that sums do not depend on the table's order."""

    times: Ints
    values: Floats

    def part(self, which: Any) -> "Observations":
        return Observations(self.times[which], self.values[which])


class Points(NamedTuple):
    """The steps of a series that have a value. `times` are those of each step's first row."""

    slots: Ints
    times: Ints
    values: Floats

    def part(self, which: Any) -> "Points":
        return Points(self.slots[which], self.times[which], self.values[which])


@dataclass(frozen=True)
class Grid:
    """Step number 0 is centred on `origin`, and a row belongs to the nearest step.

    Days and longer steps follow the wall clock of `zone`. Shorter ones follow elapsed time, so that a clock
    change makes neither a gap nor a duplicate.
    """

    step: int
    origin: int
    zone: str | None

    def slots(self, times: Ints) -> Ints:
        return (self._on_clock(times) - self.origin + self.step // 2) // self.step

    def last_due(self, time: int) -> int:
        """The last step whose time has come by then."""
        slot = self.slots(np.array([time]))
        return int(slot[0] - (self.times(slot)[0] > time))

    def times(self, slots: Ints) -> Ints:
        times = self.origin + slots * self.step
        if self.step >= MONTH:  # The origin's day of the month, or the last day of a shorter one.
            first = as_dates(np.array([self.origin]))
            months = first.astype("M8[M]") + slots * (self.step // MONTH)
            dates = np.minimum(months + (first - first.astype("M8[M]")), (months + 1).astype("M8[D]") - 1)
            times = dates.astype(np.int64) * DAY + self.origin % DAY
        return times - self.offsets(times - self.offsets(times)) if self.step >= DAY else times

    def wall(self, slots: Ints) -> Ints:
        """The steps' times as the wall clock shows them."""
        return (times := self.times(slots)) + self.offsets(times)

    def offsets(self, times: Ints) -> Ints:
        """How far the wall clock is ahead of UTC."""
        if self.zone is None:
            return np.zeros_like(times)
        local = pd.DatetimeIndex(times.astype("M8[us]"), tz="UTC").tz_convert(self.zone).tz_localize(None)
        return np.asarray(local.asi8 - times)

    def points(self, rows: Observations, latest: int, after: int | None = None, *, counts: bool) -> Points:
        """The steps after a slot. Their rows are averaged, or as counts added up, with 0 up to `latest`."""
        slots, first, sizes = np.unique(self.slots(rows.times), return_index=True, return_counts=True)
        totals = np.add.reduceat(rows.values, first) if len(first) else rows.values
        points = Points(slots, rows.times[first], totals if counts else totals / sizes)
        points = points if after is None else points.part(slots > after)
        if not counts:
            return points
        start, end = slots[0] if after is None else after + 1, points.slots.max(initial=self.last_due(latest))
        if end - start - len(points.slots) > MOST_ZEROS:
            raise DataError(
                f"With counts, a series would need {end - start:,} steps, nearly all of them empty. "
                "Watch a view of the rows after the long pause, or leave counts off."
            )
        slots = np.arange(start, end + 1)
        times, values = self.times(slots), np.zeros(len(slots))
        times[points.slots - start], values[points.slots - start] = points.times, points.values
        return Points(slots, times, values)

    def is_open(self, slots: Ints) -> Any:
        """Whether a row is to be expected at each step."""
        return np.ones(len(slots), bool)

    def _on_clock(self, times: Ints) -> Ints:
        return times + self.offsets(times) if self.step >= DAY else times


def usual_step(intervals: Ints, *, counts: bool) -> int:
    """The step that these times between rows suggest. It may be outside the range that a grid supports."""
    if counts:
        # Most steps of a rare event have no row, so the shortest intervals tell the step.
        intervals = intervals[intervals <= 1.5 * np.quantile(intervals, 0.1)]
    middle = float(np.median(intervals))
    if not 0.75 * MINUTE <= middle <= 1.25 * _ROUND_STEPS[-1]:
        return int(middle)
    minutes, times_seen = np.unique(np.rint(intervals / MINUTE).astype(np.int64), return_counts=True)
    commonest = int(minutes[times_seen.argmax()]) * MINUTE
    is_plain = MINUTE <= commonest < DAY / 2 or (commonest % DAY == 0 < commonest < MONTH)
    if is_plain and times_seen.max() > len(intervals) * (0.5 if commonest < DAY else 0.75):
        return commonest
    return int(_ROUND_STEPS[np.abs(np.log(_ROUND_STEPS / middle)).argmin()])


def find_grid(times: Ints, step: int, zone: str | None) -> Grid:
    """The grid whose steps are centred on these times."""
    times = Grid(step, 0, zone)._on_clock(times)
    # Measured from the first, so that times on either side of midnight count as close.
    phases = (times - times[0] + step // 2) % step - step // 2
    if step >= MONTH:  # Of the dates in the middle, one that is late in its month stands for month ends.
        days = (as_dates(times) - as_dates(times).astype("M8[M]")).astype(int)
        return Grid(step, int(times[np.argsort(days)[len(days) * 3 // 4]]), zone)
    return Grid(step, int(times[0] % step + np.sort(phases)[len(times) // 2]), zone)
