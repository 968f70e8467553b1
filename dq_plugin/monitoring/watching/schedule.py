"""The calendar of a table's batches: which are due or unfinished, and how many rows each should have."""

from collections.abc import Collection, Mapping
from itertools import islice

import numpy as np

from dq_plugin.monitoring.calendars import DAY, WEEK, YEAR, Calendar, Floats, Ints
from dq_plugin.monitoring.forecast import LEVEL_POINTS, errors, learn_effects
from dq_plugin.monitoring.watching.batching import MOST_BATCHES, Batching, Census
from dq_plugin.monitoring.watching.judging import WINDOW, Occasion
from dq_plugin.monitoring.watching.metrics import RATIO_MATTERS
from dq_plugin.monitoring.watching.registry import Watch
from dq_plugin.monitoring.watching.store import Batch

_CALENDAR_BATCHES = 800
"""The calendar is learned from so many batches: over two years of days, or a month of hours."""
_SHORT_BY = 0.1
"""The newest batch is cut short if it ends this share of a period before any recent one did."""
_DRIFT_DAYS = 120
"""A month is too short for a leak of 1% a day to stand out from the seasons."""
_LOOK_AHEAD = 200
"""Over a week of hours. If none of so many periods is due, no later one is."""


class Schedule:
    """`now` is the time on the watch's wall clock, in microseconds."""

    def __init__(
        self, watch: Watch, batching: Batching, census: Census, stored: Mapping[int, Batch], now: int
    ) -> None:
        self._watch, self._census, self.periods, self.now = watch, census, batching.periods, now
        extent = census.extent
        self._rows = {each.position: each.rows for each in stored.values() if each.position < extent.start}
        self._rows |= census.rows
        self._idle: set[int] = set()
        self._firsts: set[int] = set()
        self._holidays: set[int] = set()
        self._effects: dict[int, float] = {}
        self._slope = 0.0
        self._learned_at: int | None = None
        self._ahead = extent.stop
        if self.periods and extent:
            self._ahead = int(np.clip(self.periods.holding(now), extent.stop, extent.stop + _LOOK_AHEAD))
            numbers = range(extent.start, self._ahead)
            self._holidays = self.periods.holidays_in(numbers)
            self._firsts = self.periods.unprecedented(numbers, self._rows)
            self._idle = self._holidays | {x for x in self._firsts if not self._is_full_later(x)}
        self._unusual = self._holidays | self._firsts
        self._week = WEEK // self.periods.step if self.periods and self.periods.step <= DAY else 0
        due = extent if batching.counts_up(census) else {*census.found, *(x for x in stored if x in extent)}
        self.positions = [x for x in sorted(due) if x in census.found or x not in self._idle][-MOST_BATCHES:]
        self._learn_growth(stored)
        self.cut_short = self._cut_short()
        self.unfinished = set(self._unfinished())

    @property
    def window(self) -> int:
        """How many batches the baseline holds."""
        return max(WINDOW, self.periods.longest_season if self.periods else 0)

    @property
    def memory(self) -> int:
        """How many batches back a drift is looked for."""
        return _DRIFT_DAYS if self.periods and self.periods.step == DAY else self.window

    @property
    def age(self) -> float:
        """The seconds since the end of the newest batch's period."""
        return (
            max(self.now - int(self.periods.start(self._census.extent.stop)), 0) / 1e6 if self.periods else 0
        )

    def overdue(self, delay: float) -> list[int]:
        """The working periods after the newest batch that ended over `delay` seconds ago."""
        stop = (
            min(int(self.periods.holding(self.now - round(delay * 1e6))), self._ahead) if self.periods else 0
        )
        return (
            [x for x in range(self._census.extent.stop, stop) if x not in self._idle] if self.periods else []
        )

    def is_holiday(self, position: int) -> bool:
        return position in self._holidays

    def counts(self, position: int, accepted: int | None) -> dict[int, int]:
        """The rows of the ordinary batches up to this one, and from the last that a reviewer `accepted`."""
        first = max(min(self._rows), position - _CALENDAR_BATCHES)
        # Until the weekly cycle can be learned, a night or a weekend would pass for a loss.
        if position not in self._rows or position - first < 2 * self._week:
            return {}
        recent = range(first if accepted is None else max(first, accepted), position + 1)
        return {x: self._rows[x] for x in recent if x in self._rows and x not in self._unusual}

    def occasion(self, position: int, flagged: Collection[int]) -> Occasion:
        """`flagged` has the batches whose rows are flagged so far."""
        is_unfinished = position in self.unfinished
        may_be_short = is_unfinished or position in self._idle
        is_partial = is_unfinished or position == self.cut_short
        may_differ = is_partial or position in self._unusual
        if not self.periods:
            return Occasion(may_be_short=may_be_short, may_differ=may_differ)
        trained = self._watch.state.trained_until
        known = max(position - 1, trained)
        # A short history changes with each batch, and a long one hardly in a week.
        if known - min(self._rows) > WINDOW:
            known -= (known - trained) % LEVEL_POINTS
        if known != self._learned_at:
            self._effects, self._learned_at = self._learn(known, flagged), known
        seasons = self.periods.seasons(position)
        return Occasion(seasons, self._effects, self._slope, may_be_short, may_differ, True, self._week)

    def _is_full_later(self, position: int) -> bool:
        """Whether that time of the next two weeks has about as many rows as it has in the days before."""
        day = DAY // self.periods.step if self.periods else 1
        later = (position + 7 * day, position + 14 * day)
        before = (min(self._rows.get(x - back * day, 0) for back in (2, 3)) for x in later)
        return all(
            0 < most <= RATIO_MATTERS * self._rows.get(x, 0) for x, most in zip(later, before, strict=True)
        )

    def _learn(self, known: int, flagged: Collection[int]) -> dict[int, float]:
        """All the batches that the watch began with teach the calendar, and of later ones the accepted."""
        periods, trained = self.periods, self._watch.state.trained_until
        first = min(self._rows)
        taught = range(max(first, known + 1 - _CALENDAR_BATCHES), min(known + 1, self._census.extent.stop))
        if not periods or periods.step >= YEAR or len(taught) <= LEVEL_POINTS:
            return {}
        rows = [
            np.nan
            if x in self.unfinished or x == self.cut_short or (x > trained and x in flagged)
            else self._rows.get(x, 0)
            for x in taught
        ]
        times, values = periods.start(taught), np.log1p(rows)[:, None]
        is_open = np.array([x in self._rows or x not in self._idle for x in taught])
        effects = learn_effects(periods.calendar, times, values, is_open)
        if periods.step == DAY:
            rest = (values - effects.at(times))[is_open]
            for term, table in _month_ends(periods.calendar, times[is_open], rest, all(is_open)).items():
                effects.tables[term] = effects.tables.get(term, 0) + table
        self._slope = float(effects.slope[0])
        every = range(max(first, self._census.extent.start - MOST_BATCHES), self._ahead)
        return dict(zip(every, effects.at(periods.start(every))[:, 0].tolist(), strict=True))

    def _learn_growth(self, stored: Mapping[int, Batch]) -> None:
        """A load that is stamped with its own day is whole on arrival, unlike the events of that day."""
        state, newest = self._watch.state, stored.get(max(stored, default=0))
        if newest and not state.grows:
            if self._rows.get(newest.position, 0) > newest.rows:
                state.grows = True
            elif not newest.is_finished and newest.position < self._census.extent.stop - 1:
                state.grows = False

    def _unfinished(self) -> list[int]:
        periods, count, found = self.periods, self._watch.unfinished, self._census.found
        if count is not None:
            return self.positions[::-1][:count]
        if not (periods and found):
            return []
        if periods.holding(self.now) == max(found) and self._watch.state.grows is not False:
            return [max(found)]
        # The rest of a period may take one more to load, after the feed's usual delay. An archive has none.
        step, delay = periods.step / 1e6, self._watch.state.delay or 0
        patience = step + delay * (delay <= step * len(self._census.extent))
        return [self.cut_short] if self.cut_short is not None and self.age < patience else []

    def _cut_short(self) -> int | None:
        """The newest batch, if its last row is earlier in the period than usual."""
        periods, found = self.periods, self._census.found
        if not (periods and found):
            return None
        newest, *earlier = islice(reversed(found), WINDOW)
        own, *usual = ((found[x].latest or 0) - periods.start(x + 1) for x in (newest, *earlier))
        return newest if usual and own < np.median(usual) - _SHORT_BY * periods.step - np.std(usual) else None


def _month_ends(calendar: Calendar, times: Ints, values: Floats, is_daily: bool) -> dict[str, Floats]:
    """A few month ends are too few for cross-validation. If all of them are busy, the next will be too."""
    moves = errors(values)[:, 0]
    for term in ("month end", "working month end")[:: 1 if is_daily else -1]:
        classes, count = calendar.classes(term, times)
        ends = moves[(classes == 1) & np.isfinite(moves)]
        if len(ends) > 1 and ends.min() > np.log(RATIO_MATTERS) / 2:
            return {term: np.median(ends) * (np.arange(count) == 1)[:, None]}
    return {}
