"""What the networks and detectors see of a series: windows of earlier points, levelled and scaled.

Other days enter as medians over several cycles, so that one incident does not echo a day or a week
later. A window depends only on the `reach` steps before it, wherever a batch begins.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dq_plugin.monitoring.calendars import Floats, Ints
from dq_plugin.runtime.jit import kernel

STEPS = 14  # of the LSTM: the last 14 points, beside the same time on the last 14 days
CHANNELS = 4
SPANS = 5  # of the vote: each of its three windows is pooled to this many values
LEVEL_POINTS = 7
FEWEST_CYCLES = 3  # for a median that outvotes an incident
USUAL_DAYS, USUAL_POINTS = 3, 15


class Rhythm(NamedTuple):
    """A series' calendar, in steps."""

    day: int
    period: int  # in days: 0, 1 or 7
    cycles: int  # how many earlier cycles make a median
    start: int  # where on the clock a cycle begins
    span: int  # points in each pooled value of the vote
    warm_up: int  # steps that pass before there is a forecast

    @property
    def reach(self) -> int:
        """How far back a window can look, with a day to spare for clock changes."""
        days = max(self.period * self.cycles + USUAL_DAYS, 7 * FEWEST_CYCLES) + 1
        return days * self.day + USUAL_POINTS + STEPS


class Windows(NamedTuple):
    """A row for each point. Only `context` holds the point's own value."""

    history: NDArray[np.float32]  # [rows, STEPS * CHANNELS] for the LSTM
    around: NDArray[np.float32]  # [rows, SPANS * 3] for the GRU: the last half hour, yesterday and last week
    context: Floats  # [rows, SPANS * 3] for the other detectors: the value, less each of those
    level: Floats  # both networks forecast (value - level) / unit
    unit: Floats
    usual: Floats  # the value that the last few days suggest, whatever the last few points did


def cut_windows(x: Floats, clock: Ints, places: Ints, rhythm: Rhythm, scale: float) -> Windows:
    """The windows of some points of a series that has no gaps."""
    history, level, unit = _history(x, clock, places, rhythm, scale)
    usual = _usual(x, clock, places, rhythm, level)
    around, context = _around(x, clock, places, rhythm, usual)
    # A constant series has no scale, and any change in it is vast.
    least = 1e-9 * np.abs(usual) + 1e-30
    around = np.clip((around - level[:, None]) / np.maximum(unit, least)[:, None], -3, 3)
    context = np.clip(context / np.maximum(scale, least)[:, None], -1e12, 1e12)
    return Windows(history.reshape(len(places), -1), around.astype(np.float32), context, level, unit, usual)


def levels(x: Floats, clock: Ints, places: Ints, rhythm: Rhythm) -> Floats:
    """The plain forecast that the LSTM improves on: the recent level, moved along the usual cycle."""
    return _history(x, clock, places, rhythm, 0.0)[1]


@kernel
def earlier(at: int, days: int, day: int, clock: Ints) -> int:
    """The place of the same wall-clock time some days before. It is negative if there is none."""
    then = at - days * day
    if then < 0:
        return -1
    change = clock[at] - clock[then] - days * day
    return int(min(then + change, at - 1))


@kernel
def fill_gaps(x: Floats, clock: Ints, rhythm: Rhythm) -> None:
    """Fill each NaN from its nearest earlier neighbours: the step before, and the cycle before."""
    for at in np.flatnonzero(np.isnan(x)):
        then = earlier(int(at), rhythm.period, rhythm.day, clock) if rhythm.period else -1
        x[at] = x[then] + 0.9 * (x[at - 1] - x[then - 1]) if then > 0 else x[at - 1]


@kernel
def median(values: Floats, count: int) -> float:
    """Of the first `count` values, which it sorts. On so few, a branch-free sort is the quickest."""
    for i in range(1, count):
        for j in range(i, 0, -1):
            values[j - 1], values[j] = min(values[j - 1], values[j]), max(values[j - 1], values[j])
    return float(values[(count - 1) // 2] + values[count // 2]) / 2


@kernel
def _shape(x: Floats, clock: Ints, at: int, rhythm: Rhythm, past: Floats, shape: Floats) -> None:
    """Fill `shape` with the usual course of the points up to `at`.

    Each earlier cycle is taken less its own level, so a level shift spoils one cycle and not the median.
    """
    found = 0
    while rhythm.period and found < rhythm.cycles:
        days = (found + 1) * rhythm.period
        if earlier(at, days, rhythm.day, clock) < LEVEL_POINTS:
            break
        for j in range(STEPS + 1):
            past[j, found] = x[max(earlier(at - STEPS + j, days, rhythm.day, clock), 0)]
        mean = 0.0
        for j in range(STEPS - LEVEL_POINTS, STEPS):
            mean += (past[j, found] - past[STEPS - 1, found]) / LEVEL_POINTS
        mean += past[STEPS - 1, found]
        for j in range(STEPS + 1):
            past[j, found] -= mean
        found += 1
    for j in range(STEPS + 1):
        shape[j] = median(past[j], found) if found else 0.0


@kernel
def _history(
    x: Floats, clock: Ints, places: Ints, rhythm: Rhythm, scale: float
) -> tuple[NDArray[np.float32], Floats, Floats]:
    history = np.zeros((len(places), STEPS, CHANNELS), np.float32)
    level, unit = np.zeros(len(places)), np.zeros(len(places))
    shape, recent, work = np.zeros(STEPS + 1), np.zeros(STEPS), np.zeros(LEVEL_POINTS)
    past = np.zeros((STEPS + 1, rhythm.cycles))
    cycle = max(rhythm.period * rhythm.day, 1)
    for row, at in enumerate(places):
        _shape(x, clock, at, rhythm, past, shape)
        for j in range(STEPS):
            recent[j] = x[max(at - STEPS + j, 0)] - shape[j]
        for j in range(LEVEL_POINTS):
            work[j] = recent[STEPS - 1 - j]
        centre = median(work, LEVEL_POINTS)
        for j in range(LEVEL_POINTS):
            work[j] = abs(work[j] - centre)
        level[row], unit[row] = centre + shape[STEPS], scale + median(work, LEVEL_POINTS)
        if unit[row] == 0:
            continue
        for j in range(STEPS):
            then = earlier(at, STEPS - j, rhythm.day, clock)
            rise = x[then] - x[then - 1] - (shape[STEPS] - shape[STEPS - 1]) if then > 0 else 0.0
            for channel, given in enumerate((recent[j] - centre, shape[j + 1] - shape[j], rise)):
                # Clipping smooths a spike away, so that the forecast does not follow it.
                history[row, j, channel] = min(max(given / unit[row], -3), 3)
            history[row, j, 3] = (clock[at] - rhythm.start) % cycle / cycle
    return history, level, unit


@kernel
def _same_time(x: Floats, clock: Ints, at: int, days: int, day: int, most: int, work: Floats) -> float:
    """The median at this time of up to `most` earlier cycles, or NaN if there are too few."""
    found = 0
    for cycle in range(1, most + 1):
        then = earlier(at, cycle * days, day, clock)
        if then >= 0:
            work[found] = x[then]
            found += 1
    if found < FEWEST_CYCLES:
        return np.nan
    return median(work, found)


@kernel
def _usual(x: Floats, clock: Ints, places: Ints, rhythm: Rhythm, level: Floats) -> Floats:
    usual = level.copy()
    work, offsets = np.zeros(rhythm.cycles), np.zeros(USUAL_POINTS)
    # Not a whole part of a day, so that the samples fall at all its hours.
    stride = max(1, (USUAL_DAYS * rhythm.day) // (USUAL_POINTS + 1))
    first = max(places[0] - stride * USUAL_POINTS, 0)
    season = np.zeros(places[-1] + 1 - first)
    for at in range(first, places[-1] + 1 if rhythm.period else 0):
        season[at - first] = _same_time(x, clock, at, rhythm.period, rhythm.day, rhythm.cycles, work)
    for row, at in enumerate(places):
        found = 0
        for then in range(at - stride, max(at - stride * USUAL_POINTS, 0) - 1, -stride):
            offsets[found] = x[then] - season[then - first]
            found += not np.isnan(offsets[found])
        if found:
            usual[row] = season[at - first] + median(offsets, found)
        elif rhythm.period:
            # While the cycles are too few to outvote an incident, the forecast may echo one.
            usual[row] = x[max(at - 1, 0)]
    return usual


@kernel
def _around(x: Floats, clock: Ints, places: Ints, rhythm: Rhythm, usual: Floats) -> tuple[Floats, Floats]:
    around, context = np.zeros((len(places), SPANS * 3)), np.zeros((len(places), SPANS * 3))
    work = np.zeros(max(rhythm.span, FEWEST_CYCLES))
    for row, at in enumerate(places):
        for j in range(SPANS):
            for k in range(rhythm.span):
                work[k] = x[max(at - (SPANS - j) * rhythm.span + k, 0)]
            around[row, 3 * j] = median(work, rhythm.span)
            # Half an hour either side, or the one step that holds it.
            aside = int((j - SPANS // 2) * rhythm.day / (48 * (SPANS // 2)))
            for part, days in ((1, 1), (2, 7)):
                around[row, 3 * j + part] = usual[row]
                if earlier(at, FEWEST_CYCLES * days, rhythm.day, clock) + min(aside, 0) >= 0:
                    for k in range(FEWEST_CYCLES):
                        work[k] = x[earlier(at, (k + 1) * days, rhythm.day, clock) + aside]
                    around[row, 3 * j + part] = median(work, FEWEST_CYCLES)
        for j in range(SPANS * 3):
            context[row, j] = beyond(x[at], around[row, j], usual[row])
    return around, context


@kernel
def beyond(value: float, reference: float, usual: float) -> float:
    """How far a value is from a reference, unless it moved towards the usual level: that is a recovery."""
    return value - min(max(value, min(reference, usual)), max(reference, usual))
