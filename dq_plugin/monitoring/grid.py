"""Put a series' rows on a regular grid. Times are microseconds since 1970, in UTC if they have a zone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dq_plugin.db.errors import DataError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Key = str | None
"""A series' name, as text."""

MINUTE = 60_000_000
DAY = 1440 * MINUTE
MOST_ZEROS = 5_000_000
_ROUND_STEPS = MINUTE * np.array([1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 480, 720, 1440])


class Observations(NamedTuple):
    """A series' rows, by time and then by value, so that sums do not depend on the table's order."""

    times: Ints
    values: Floats

    def part(self, which: NDArray[np.bool_]) -> "Observations":
        return Observations(self.times[which], self.values[which])


class Points(NamedTuple):
    """The steps of a series that have a value. `times` are those of each step's first row."""

    slots: Ints
    times: Ints
    values: Floats

    def part(self, which: slice | NDArray[np.bool_]) -> "Points":
        return Points(self.slots[which], self.times[which], self.values[which])


@dataclass(frozen=True)
class Grid:
    """Step number 0 is centred on `origin`, and a row belongs to the nearest step.

    Days follow the wall clock of `zone`. Shorter steps follow elapsed time, so that a clock change makes
    neither a gap nor a duplicate.
    """

    step: int
    origin: int
    zone: str | None

    @property
    def day(self) -> int:
        return round(DAY / self.step)

    def slots(self, times: Ints) -> Ints:
        return (_on_clock(times, self.step, self.zone) - self.origin + self.step // 2) // self.step

    def last_due(self, time: int) -> int:
        """The last step whose time has come by then."""
        return int(_on_clock(np.array([time]), self.step, self.zone)[0] - self.origin) // self.step

    def times(self, slots: Ints) -> Ints:
        times = self.origin + slots * self.step
        return times - _offsets(times - _offsets(times, self.zone), self.zone) if self.step == DAY else times

    def clock(self, slots: Ints) -> Ints:
        """The steps as the wall clock counts them: equal modulo `day` at equal times of day."""
        if self.step == DAY:
            return slots
        return slots + (_offsets(self.times(slots), self.zone) + self.step // 2) // self.step

    def stretch(self, slots: Ints) -> Floats:
        """By what share each step is longer or shorter than most, as a day of 23 or 25 hours is."""
        return np.abs(self.times(slots + 1) - self.times(slots) - self.step) / self.step

    def points(self, rows: Observations, *, counts: bool) -> Points:
        """Rows of one step are averaged, or added up if they are counts."""
        slots, first, sizes = np.unique(self.slots(rows.times), return_index=True, return_counts=True)
        totals = np.add.reduceat(rows.values, first) if len(first) else rows.values
        return Points(slots, rows.times[first], totals if counts else totals / sizes)

    def with_zeros(self, points: Points, first: int, last: int) -> Points:
        """Every step from `first` to `last`, with 0 for those that have no row."""
        if last - first - len(points.slots) > MOST_ZEROS:
            raise DataError(
                f"With counts, a series would need {last - first:,} steps, nearly all of them empty. "
                "Watch a view of the rows after the long pause, or leave counts off."
            )
        slots = np.arange(first, last + 1)
        times, values = self.times(slots), np.zeros(len(slots))
        times[points.slots - first], values[points.slots - first] = points.times, points.values
        return Points(slots, times, values)


def usual_step(intervals: Ints, *, counts: bool) -> int:
    """The step that these times between rows suggest. It may be outside the range that a grid supports."""
    if counts:
        # Most steps of a rare event have no row, so the shortest intervals tell the step.
        intervals = intervals[intervals <= 1.5 * np.quantile(intervals, 0.1)]
    middle = float(np.median(intervals))
    if not 0.75 * MINUTE <= middle <= 1.25 * DAY:
        return int(middle)
    minutes, times_seen = np.unique(np.rint(intervals / MINUTE).astype(np.int64), return_counts=True)
    commonest = int(minutes[times_seen.argmax()]) * MINUTE
    if MINUTE <= commonest < DAY / 2 and times_seen.max() > len(intervals) / 2:
        return commonest
    return int(_ROUND_STEPS[np.abs(np.log(_ROUND_STEPS / middle)).argmin()])


def find_grid(times: Ints, step: int, zone: str | None) -> Grid:
    """The grid whose steps are centred on these times."""
    phases = _on_clock(times, step, zone) % step
    # Measured from the first, so that times on either side of midnight count as close.
    around_first = (phases - phases[0] + step // 2) % step - step // 2
    return Grid(step, int(phases[0] + np.sort(around_first)[len(times) // 2]), zone)


def _on_clock(times: Ints, step: int, zone: str | None) -> Ints:
    return times + _offsets(times, zone) if step == DAY else times


def _offsets(times: Ints, zone: str | None) -> Ints:
    if zone is None:
        return np.zeros_like(times)
    local = pd.DatetimeIndex(times.astype("datetime64[us]"), tz="UTC").tz_convert(zone).tz_localize(None)
    return np.asarray(local.asi8 - times)
