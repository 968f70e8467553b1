"""Number the hours, days, weeks, months, quarters or years that batches stand for."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np
from numpy.typing import ArrayLike

from dq_plugin.monitoring.calendars import DAY, MONTH, WEEK, YEAR, Calendar, Ints, as_dates

STEPS = {"hour": DAY // 24, "day": DAY, "week": WEEK, "month": MONTH, "quarter": 3 * MONTH, "year": YEAR}
_SEASONS = {"hour": (24, 168), "day": (7,), "week": (), "month": (12,), "quarter": (4,), "year": ()}
_FIRST_MONDAY = 4
"""Of 1970, in days."""
_FEWEST_ROWS = 20
"""In a batch with fewer, hardly any change stands out from the noise."""
_FEWEST_PERIODS = 8
"""A longer period is chosen for its rows only if there are so many of it: twice what judging needs."""
_LONGEST_PAUSE = 4
"""From the day before a long weekend to the day after. Beyond a longer gap, rows may be misdated."""


@dataclass(frozen=True)
class Periods:
    """Times are microseconds since 1970 on the wall clock. Weeks start `shift` days after Monday."""

    grain: str
    shift: int = 0
    holidays: str | None = None

    @property
    def step(self) -> int:
        return STEPS[self.grain]

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.step, self.holidays)

    @property
    def _origin(self) -> int:
        return (_FIRST_MONDAY + self.shift) * DAY * (self.grain == "week")

    def sql(self, moment: str) -> str:
        """SQL for the number of the period that holds a TIMESTAMP."""
        if self.step >= MONTH:
            months = f"12 * (year({moment}) - 1970) + month({moment}) - 1"
            return f"floor(({months}) / {self.step // MONTH})::BIGINT"
        return f"floor((epoch_ms({moment}) - {self._origin // 1000}) / {self.step // 1000})::BIGINT"

    def holding(self, times: ArrayLike) -> Ints:
        times = np.asarray(times, np.int64)
        if self.step >= MONTH:
            return times.astype("M8[us]").astype("M8[M]").astype(np.int64) // (self.step // MONTH)
        return np.asarray((times - self._origin) // self.step)

    def start(self, numbers: ArrayLike) -> Ints:
        numbers = np.asarray(numbers, np.int64)
        if self.step >= MONTH:
            return np.asarray(numbers * (self.step // MONTH), "M8[M]").astype("M8[us]").astype(np.int64)
        return np.asarray(numbers * self.step + self._origin)

    def seasons(self, number: int) -> tuple[int, ...]:
        """How many periods before this one there was one like it."""
        if self.grain != "day":
            return _SEASONS[self.grain]
        starts = (np.datetime64(number, "D").astype("M8[M]") + np.arange(-1, 2)).astype("M8[D]")
        working = np.busday_offset(starts, [[0], [-1]], "forward", holidays=self.calendar.days_off(starts))
        # The first and the last day of each month, and its first and last working day.
        edges = np.array([starts, starts - 1, *working]).astype(int).tolist()
        return 7, *(b - a for each in edges for a, b in pairwise(each) if b == number)

    @property
    def longest_season(self) -> int:
        return 31 if self.grain == "day" else max(_SEASONS[self.grain], default=0)

    def label(self, number: int) -> str:
        unit = "s" if self.step < DAY else "D"
        return str(self.start(number).astype("M8[us]").astype(f"M8[{unit}]")).replace("T", " ")

    def holidays_in(self, numbers: range) -> set[int]:
        dates = as_dates(self.start(numbers))
        is_off = np.isin(dates, self.calendar.days_off(dates)) & (self.step <= DAY)
        return set(np.array(numbers)[is_off].tolist())

    def unprecedented(self, numbers: range, rows: Mapping[int, int]) -> set[int]:
        """The weekends and hours of a kind that had no rows before, and the weekdays that never have any."""
        if self.step > DAY:
            return set()
        week, day = WEEK // self.step, DAY // self.step
        first = {number % week: number for number in sorted(rows, reverse=True) if rows[number]}
        is_working = dict(zip(numbers, np.is_busday(as_dates(self.start(numbers))), strict=True))

        def may_differ(x: int) -> bool:
            # An hour of a working day is like that hour of the day before.
            is_first_hour = day > 1 and not (x - day in rows and is_working.get(x - day))
            return not is_working[x] or is_first_hour or (x % week not in first and len(numbers) >= 2 * week)

        return {x for x in numbers if x <= first.get(x % week, x) and may_differ(x)}

    def extent(self, rows: Mapping[int, int]) -> range:
        """From the first batch to the last, without stray rows and placeholders such as 9999-12-31."""
        numbers = sorted(rows)
        runs = [x.tolist() for x in np.split(numbers, np.flatnonzero(np.diff(numbers) > _LONGEST_PAUSE) + 1)]
        core = max(runs, key=lambda run: (len(run), sum(rows[x] for x in run)))
        first, last, usual = core[0], core[-1], median(rows[x] for x in core)
        for run in sorted(runs, key=lambda run: abs(run[0] - core[0])):
            is_near = max(first - run[-1], run[0] - last) <= max(last - first, YEAR // self.step)
            if is_near and 2 * max(rows[x] for x in run) >= usual:
                first, last = min(first, run[0]), max(last, run[-1])
        return range(first, last + 1)


def choose_periods(days: Mapping[int, int], grain: str | None, *, may_merge: bool) -> Periods:
    """The shortest period, from a day on, of which most have rows. `days` has the rows by days since 1970.

    With `may_merge`, days that have too few rows are taken together.
    """
    if not days:
        return Periods(grain or "day")
    times = np.array(sorted(days), np.int64) * DAY
    # Weekly figures keep their own day, whichever that is.
    weekdays = {(day - _FIRST_MONDAY) % 7 for day in days}
    shift = weekdays.pop() if len(weekdays) == 1 and len(days) > 1 else 0
    if grain:
        return Periods(grain, shift)
    fitting: list[Periods] = []
    for each in (Periods(name, shift) for name in list(STEPS)[1:]):
        numbers, places = np.unique(each.holding(times), return_inverse=True)
        if len(numbers) < 2 or median(b - a for a, b in pairwise(numbers)) < 2:
            rows = np.bincount(places, [days[day] for day in sorted(days)])
            if fitting and len(numbers) < _FEWEST_PERIODS:
                break
            fitting.append(each)
            if not (may_merge and fitting[0].grain == "day") or np.median(rows) >= _FEWEST_ROWS:
                break
    return fitting[-1] if fitting else Periods("year")
