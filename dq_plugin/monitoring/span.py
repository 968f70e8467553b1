"""Decide which of a table's times a monitor reads. The wall clock has no say: a table may be of any year."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dq_plugin.db.wording import counted, listed
from dq_plugin.monitoring.calendars import DAY, MINUTE, Ints
from dq_plugin.monitoring.grid import Grid, Key, Observations

FEW_DAYS = 14
"""Rows on fewer days than this may be a slip, where more are history."""

_FEW_INTERVALS = 6
"""It takes more intervals than this to tell that a table is sparse, as monthly figures are."""

_NEAR_DAYS = 31
"""A pause of up to a month is ordinary."""

_NEAR_INTERVALS = 10
"""So is one of ten median intervals, which random events exceed once in a thousand times."""

_GROWTH = 1.5
"""A run of n days is believed after n ** 1.5 ordinary pauses: 6 days after a year, and 2 months after 40."""

_LONE_INTERVALS = 3
"""More than a weekend. Deleted days that lay further before the next may be a mistake, and not history."""

_CLEARED_RATIO = 10
"""A period has been cleared away if ten of its days have lost their rows for each that still has some.

It has been loaded again if the reverse holds.
"""

ALWAYS = -(2**62)
"""Earlier than any time."""


class Days(NamedTuple):
    """The days that have rows, in order, with their first and last times."""

    number: Ints
    first: Ints
    last: Ints
    rows: Ints

    @classmethod
    def of(cls, times: Ints) -> "Days":
        times = np.sort(times)
        number, first, rows = np.unique(times // DAY, return_index=True, return_counts=True)
        return cls(number, times[first], times[first + rows - 1], rows)

    def part(self, which: NDArray[Any]) -> "Days":
        return Days(*(column[which] for column in self))

    def joined(self, other: "Days") -> "Days":
        """These days, and those that only the other has."""
        both = Days(*map(np.append, self, other))
        return both.part(np.unique(both.number, return_index=True)[1])


class Marks(NamedTuple):
    """What a refresh leaves for the next one.

    Attributes:
        began: The start of real history: the first time that the monitor saw, or that joined up with it.
        oldest: The table's first time. All results before it are of rows that were cleared away.
    """

    began: int = ALWAYS
    oldest: int = ALWAYS


@dataclass(frozen=True)
class Span:
    """Stored results stand in for rows from `first` to `cleared`. The table gives the rest, to `last`."""

    first: int
    cleared: int
    last: int
    ignored: Days
    marks: Marks

    def once(self, rows: Observations, grid: Grid) -> Observations:
        """Leave out the rest of a step whose first rows were cleared away, as its stored result has them."""
        is_stored = rows.times <= self.cleared
        if not is_stored.any():
            return rows
        return rows.part(is_stored | (grid.slots(rows.times) > grid.slots(rows.times[is_stored][-1:])))

    def warning(self, *, is_zoned: bool) -> str | None:
        """What was ignored, for a person to read."""
        if not (rows := int(self.ignored.rows.sum())):
            return None
        times = np.datetime_as_string(self.ignored.first.astype("datetime64[us]"), "m")
        names = [f"{time.replace('T', ' ')}{' UTC' * is_zoned}".removesuffix(" 00:00") for time in times]
        return (
            f"Ignored {counted(rows, 'row')} dated far from the others: {listed(names, 3)}. Correct a wrong "
            "time. Rows that resume after a real pause are taken in once enough days have followed."
        )


def find_span(table: Days, blank: Days, stored: Days, marks: Marks) -> Span:
    """The span of a table, given its days with values, those with rows that lack one, and the results'."""
    first, last = _read_times(table.joined(stored), blank)
    stored = stored.part((stored.first >= first) & (stored.first <= last))
    kept = _after_clearing(table.part((table.first >= first) & (table.first <= last)), stored, marks.oldest)
    oldest = int(kept.first[0]) if len(kept.first) else last + 1
    began = max([marks.began, *stored.first[:1].tolist()])  # Release 0.1.0 left results, but no marks.
    history = _real_history(stored.part(stored.first < oldest), kept, began)

    # Deleted rows are no evidence for those that remain.
    first, last = _read_times(kept.joined(history), blank)
    if len(history.first):
        first = int(history.first[0])
        marks = Marks(first, oldest)
    else:
        first = oldest = max(first, oldest)
        marks = Marks(max(began, oldest), oldest)
    cleared = oldest - 1
    is_stored = ((stored.first <= oldest) & (oldest <= stored.last)).any()
    if len(history.number) and is_stored and oldest < min(last, stored.last[-1]):
        # The clearing may have cut through the oldest step, which a grouped view then shows in part.
        cleared = oldest
    return Span(first, cleared, last, table.part((table.first < oldest) | (table.first > last)), marks)


def without_strays(rows: Mapping[Key, Observations]) -> dict[Key, Observations]:
    """The rows that are not far from the others, for each series that has any."""
    if not rows:
        return {}
    first, last = _main_run(Days.of(np.concatenate([each.times for each in rows.values()])))
    near = {key: each.part((each.times >= first) & (each.times <= last)) for key, each in rows.items()}
    return {key: each for key, each in near.items() if len(each.times)}


def _read_times(days: Days, blank: Days) -> tuple[int, int]:
    """The ends of the main run. Rows with no value move time on, but have no say in which run that is."""
    first, last = _main_run(days.joined(blank._replace(rows=0 * blank.rows)))
    return first, int(blank.last[blank.number == last // DAY].max(initial=last))


def _main_run(days: Days) -> tuple[int, int]:
    """The first and last time of the run of days with most times, and of the runs believed on either side."""
    near = max(_NEAR_DAYS, _NEAR_INTERVALS * _usual_interval(days))
    starts = np.append(0, np.flatnonzero(np.diff(days.number) > near) + 1)
    ends = np.append(starts[1:], len(days.number)) - 1
    reach = near * (ends - starts + 1) ** _GROWTH
    # A placeholder such as 1970-01-01 may have most of the rows, but has only one time.
    times = np.add.reduceat(np.minimum(days.rows, (days.last - days.first) // MINUTE + 1), starts)
    low = high = int(np.flatnonzero(times == times.max())[-1])
    for run in range(high + 1, len(starts)):
        if days.number[starts[run]] - days.number[ends[high]] <= reach[run]:
            high = run
    for run in reversed(range(low)):
        if days.number[starts[low]] - days.number[ends[run]] <= reach[run]:
            low = run
    return int(days.first[starts[low]]), int(days.last[ends[high]])


def _after_clearing(table: Days, stored: Days, known: int) -> Days:
    """The days from where the table now begins. A few rows among or before cleared days do not move that."""
    gone = stored.part(~np.isin(stored.number, table.number))
    weights = np.cumsum(np.append(0, np.where(gone.first < known, _CLEARED_RATIO**2, 1)))
    before = weights[np.append(np.searchsorted(gone.number, table.number), len(gone.number))]
    start = np.argmax(before - _CLEARED_RATIO * np.arange(len(before)))
    return table.part(np.arange(start, len(table.number)))


def _real_history(deleted: Days, kept: Days, began: int) -> Days:
    """Those of the deleted oldest days that were cleared away. The others had a wrong time."""
    if began in kept.first[:1]:
        return deleted.part(np.arange(0))
    days = kept.joined(deleted)
    pause = _LONE_INTERVALS * _usual_interval(days)
    # What arrived later, dated before the start, is history only if it runs up to the start.
    early = days.number[: np.searchsorted(days.number, began // DAY) + 1]
    start = np.flatnonzero(np.diff(early) > pause).max(initial=-1) + 1
    # The first load may have had wrong times too: a few days, with more than a pause for each.
    few = days.number[start:][:FEW_DAYS]
    start += np.argmax(few - pause * np.arange(len(few)))
    return deleted.part(np.arange(start, len(deleted.number)))


def _usual_interval(days: Days) -> float:
    """In days."""
    return float(np.median(np.append(np.diff(days.number), [1] * _FEW_INTERVALS)))
