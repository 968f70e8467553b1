"""The forecast: the median of the last few points, plus the trend and calendar effects of the history.

Values have a row for each time and a column for each series. NaN is a point that is missing or left out.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dq_plugin.monitoring.calendars import DAY, HOLIDAY, MONTH, SUNDAY, WEEKLY, YEAR, Calendar, Floats, Ints

LEVEL_POINTS = 7
"""The level is a median of so many points: it outvotes three wrong ones, and follows a change soon."""

EVIDENCE = 2.0
"""A trend or an effect is kept if it stands out by so many standard errors, the usual test."""


@dataclass(frozen=True)
class Effects:
    """What the time adds to the level: a `slope` for each step, and a table by class for each term."""

    calendar: Calendar
    slope: Floats
    tables: dict[str, Floats] = field(default_factory=dict)

    def at(self, times: Ints) -> Floats:
        added = (table[self.calendar.classes(term, times)[0]] for term, table in self.tables.items())
        return sum(added, (times / self.calendar.step)[:, None] * self.slope)


def forecast(history: Floats, effects: Floats | None = None) -> Floats:
    """Each series' next value. `effects` has a row for each of the history's, and then one for the next."""
    effects = np.zeros((len(history) + 1, 1)) if effects is None else effects
    is_known = ~np.isnan(history)
    is_recent = np.cumsum(is_known[::-1], axis=0)[::-1] <= LEVEL_POINTS
    return np.asarray(quantile(np.where(is_recent, history - effects[:-1], np.nan), 0.5) + effects[-1])


def learn_effects(calendar: Calendar, times: Ints, values: Floats, is_open: Any = True) -> Effects:
    """Keep each series' effects that improve its forecast in rounds that they were not fitted to.

    Closed steps show the weekly cycle, and nothing else: a month that ends on a closed Sunday is no busier.
    """
    effects = Effects(calendar, _slope(calendar, values))
    for terms in calendar.terms:
        rest = values - effects.at(times)
        if terms[-1] not in WEEKLY:
            rest[~np.broadcast_to(is_open, len(times))] = np.nan
        gains = np.array([_gain(calendar, term, times, rest) for term in terms])
        for term, gain in zip(terms, gains, strict=True):
            if (is_kept := (gain > 0) & (gain == gains.max(axis=0))).any():
                effects.tables[term] = _fit(calendar, term, times, rest) * is_kept
    return effects


def errors(values: Floats, ahead: int = 1) -> Floats:
    """Each value less the median of those that ended so many steps before it."""
    padded = np.pad(values, ((LEVEL_POINTS + ahead - 1, 0), (0, 0)), constant_values=np.nan)[:-ahead]
    return values - quantile(np.moveaxis(sliding_window_view(padded, LEVEL_POINTS, axis=0), -1, 0), 0.5)


def quantile(values: Floats, share: float) -> Floats:
    """As `np.nanquantile` down the rows, which is many times slower, and warns of an empty column."""
    ordered = np.sort(values, axis=0)
    place = share * np.maximum((~np.isnan(values)).sum(axis=0, keepdims=True) - 1, 0)
    below, above = (np.take_along_axis(ordered, f(place).astype(int), 0) for f in (np.floor, np.ceil))
    return np.asarray(below + (above - below) * (place % 1))[0]  # type: ignore[no-any-return]


def _slope(calendar: Calendar, values: Floats) -> Floats:
    """The median change from one cycle to the next, if a sign test finds one."""
    lag = {DAY: 7, MONTH: 12, 3 * MONTH: 4}.get(calendar.step, 1)
    lag = lag if len(values) >= 2 * lag else 1
    if calendar.step < DAY or len(values) < 2:
        return np.zeros(values.shape[1])
    changes = (values[lag:] - values[:-lag]) / lag
    signs = np.nan_to_num(np.sign(changes))
    return np.where(signs.sum(axis=0) ** 2 > EVIDENCE**2 * abs(signs).sum(axis=0), quantile(changes, 0.5), 0)


def _fit(calendar: Calendar, term: str, times: Ints, values: Floats) -> Floats:
    """Median polish: each class's median, with each round taken less its own level."""
    import pandas as pd

    (classes, count), frame = calendar.classes(term, times), pd.DataFrame(values)
    rough = frame - frame.groupby(classes).transform("median")
    levelled = frame - rough.groupby(calendar.rounds(term, times)).transform("median")
    table = levelled.groupby(classes).median().reindex(range(count)).to_numpy(copy=True)
    table -= quantile(table[classes], 0.5)
    if term in WEEKLY:  # Until a holiday has been seen, it is taken for a Sunday.
        week = table.reshape(HOLIDAY + 1, -1)
        week[HOLIDAY] = np.where(np.isnan(week[HOLIDAY]), week[SUNDAY], week[HOLIDAY])
    return np.asarray(np.nan_to_num(table))


def _gain(calendar: Calendar, term: str, times: Ints, values: Floats) -> Floats:
    """By how much a term surely lowers the errors, with odd rounds fitted to even ones and the reverse."""
    is_odd = calendar.rounds(term, times) % 2 == 1
    if is_odd.all() or not is_odd.any() or (term == "month" and np.ptp(times) + calendar.step < 1.9 * YEAR):
        return np.zeros(values.shape[1])
    classes = calendar.classes(term, times)[0]
    odd, even = (_fit(calendar, term, times[half], values[half])[classes] for half in (is_odd, ~is_odd))
    rest = values - np.where(is_odd[:, None], even, odd)
    # An hour ahead, as the level alone follows a smooth cycle from minute to minute.
    ahead = max(calendar.day // 24, 1)
    gains = np.nan_to_num(abs(errors(values, ahead)) - abs(errors(rest, ahead)))
    return np.asarray(gains.mean(axis=0) - EVIDENCE * gains.std(axis=0) / np.sqrt(len(gains)))
