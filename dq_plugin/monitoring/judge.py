"""Give each point its verdict, in time order, and then learn from it if it was ordinary.

A signal is an average of the latest errors. Each has its own limits, and all get them by the same rule.
"""

from typing import Any, NamedTuple

import numpy as np

from dq_plugin.monitoring.calendars import Floats, Ints
from dq_plugin.monitoring.limit import Tail, from_quantiles
from dq_plugin.runtime.jit import kernel

POINT, DRIFT, BURST, SWING = range(4)
"""The signals. A point and a burst are measured from the level, and the others from its long average."""

MEMORY = np.dtype(
    [
        ("level", "<f8"),
        ("slow", "<f8"),  # the level's long average
        ("averaged", "<f8"),  # points in that average
        ("former", "<f8"),  # the level before a shift
        ("doubt", "<i8"),  # points for which a return to it is no news
        ("was_back", "<i8"),  # whether the last point was at the former level
        ("run", "<i8"),  # flagged points lately, less the others
        ("margin", "<f8"),  # half the 95% band
        ("value", "<f8"),  # the last one
        ("repeats", "<i8"),  # of that value
        ("seen", "<i8"),
        ("accepted", "<i8"),
        ("signals", "<f8", 4),
        ("learned", "<i8", 4),  # errors of each signal
        ("limits", "<f8", (4, 2)),  # for each signal's rises and falls
    ]
)
STEP = np.dtype(
    [
        ("clock", "<i8"),  # the slot, as the wall clock counts
        ("value", "<f8"),
        ("effect", "<f8"),
        ("other", "<f8"),  # how far the effect may be off, as on a holiday that is worked
        ("spread", "<f8"),
        ("is_usual", "?"),  # false on holidays and closed days, which teach nothing
        ("is_training", "?"),
        ("is_cleared", "?"),
    ]
)


class Pace(NamedTuple):
    """A series' constants. `engine.py` explains them."""

    spans: Ints  # the points that each signal averages
    day: int
    block: int
    fewest: int
    doubt: int
    slow: float
    cycles: float
    average_margin: float
    newest_share: float
    again_share: float
    repeats: float
    tail: Tail


class Arrays(NamedTuple):
    """The part of a series' state whose size depends on its step."""

    accepted: Floats  # the last ordinary values, less their effects
    latest: Floats  # the last values of any kind
    cycle: Floats  # corrections to the daily or weekly effects
    undo: Floats  # what takes back a shift's corrections, unless the next day or week confirms them
    habits: Floats  # the error that is excused at each time of the week or year
    faults: Floats  # the error that was flagged there last time
    peaks: Floats  # each signal's largest rise and fall in each block, from the newest


_from_quantiles = kernel(from_quantiles)


@kernel
def judge(memory: Any, arrays: Arrays, steps: Any, pace: Pace) -> tuple[Floats, Floats]:
    """Each step's forecast, slow forecast and 95% margin, and its scores as wrong, drifting and stuck."""
    forecasts, scores = np.full((len(steps), 3), np.nan), np.full((len(steps), 3), np.nan)
    accepted, latest, cycle, undo, habits, faults, peaks = arrays
    size, work, each = len(accepted), accepted.copy(), np.zeros(4)
    for row, step in enumerate(steps):
        effect, at = step.effect + cycle[step.clock % len(cycle)], step.clock % len(habits)
        value = step.value - effect
        error = value - memory.level
        # Anything between the forecast and one of these is excused.
        back = memory.former + step.effect - effect - memory.level if memory.doubt else 0.0
        before = undo[step.clock % len(undo)]
        excuses = (0.0, back, step.other, before, habits[at])
        unexcused = error - _clip(error, min(excuses), max(excuses))
        # A failure that repeats would sooner or later slip under the limit, and then be learned.
        again = unexcused / faults[at] / pace.again_share if faults[at] else 0.0
        own = _score(memory, POINT, unexcused / step.spread)
        each[:] = 0
        each[POINT], is_wrong = max(own, again), max(own, again) > 1
        is_ordinary = step.is_usual and max(_score(memory, POINT, error / step.spread), again) <= 1
        stuck = _stuck(memory, step.value, pace.repeats) if step.is_usual else 0.0
        is_lesson = step.is_usual and memory.accepted > 0 and stuck <= 1
        if is_lesson and is_ordinary:
            _score_averages(memory, peaks, each, value, step, pace)
        if memory.learned[POINT] >= pace.fewest * pace.block:
            forecasts[row] = memory.level + effect, memory.slow + effect, memory.margin * step.spread
            scores[row] = max(each[POINT], each[BURST]), max(each[DRIFT], each[SWING]), stuck
        if not step.is_usual:
            continue

        habits[at] = error if step.is_cleared and is_wrong else 0.0 if is_ordinary else habits[at]
        if pace.block == 1 and not own <= 1 < again:  # Within a day, bursts often come again by chance.
            faults[at] = error if is_wrong else 0.0
        if stuck > 1:  # The level waits for the feed to come back, and the averages forget how it failed.
            memory.signals[:] = 0.0
            continue
        if before:
            cycle[step.clock % len(undo) :: len(undo)] += _towards(error, before)
            undo[step.clock % len(undo)] = 0
        latest[memory.seen % size] = value
        memory.seen, memory.doubt = memory.seen + 1, max(memory.doubt - 1, 0)
        memory.run = min(memory.run + 1, 2 * size) if is_wrong else max(memory.run - 1, 0)
        # An incident teaches nothing, unless training saw it or it has lasted.
        if is_lesson and (is_ordinary or memory.run > size or (is_wrong and step.is_training)):
            _learn_error(memory, peaks, cycle, error, step, pace)

        is_back = not (is_wrong or is_ordinary) and error * back > 0
        has_returned = is_back and _score(memory, POINT, (error - back) / step.spread) <= 1
        was_back, memory.was_back = memory.was_back, has_returned
        if has_returned and was_back:
            accepted[:] = memory.level = memory.slow = memory.former
            cycle[:] = undo[:] = 0
        elif has_returned:  # One point may be a failure that happens to match.
            memory.doubt = max(memory.doubt, 1)
        elif is_ordinary or is_back:
            _accept(memory, accepted, work, value, 1.0 if is_back else _slow_span(each, pace))
        elif is_wrong and memory.run >= size:
            _shift(memory, arrays, step.clock, pace)
    return forecasts, scores


@kernel
def _stuck(memory: Any, value: float, most: float) -> float:
    """How often in a row the value has come, over how often it may."""
    memory.repeats, memory.value = (memory.repeats + 1) * (value == memory.value), value
    return memory.repeats / most if most else 0.0


@kernel
def _score_averages(memory: Any, peaks: Floats, scores: Floats, value: float, step: Any, pace: Pace) -> None:
    """Add an ordinary value to each moving average, and fill in their scores."""
    for signal in range(DRIFT, len(pace.spans)):
        # A long average has little of an hour's own noise left, so only a burst is scaled by it.
        offset = (value - memory.level) / step.spread if signal == BURST else value - memory.slow
        memory.signals[signal] += (offset - memory.signals[signal]) / pace.spans[signal]
        average = _towards(memory.signals[signal], offset)  # An alert ends as soon as the value is back.
        scores[signal] = _score(memory, signal, average / pace.average_margin)
        if (scores[signal] <= 1 or step.is_training) and _keep(memory, peaks, signal, average, pace):
            _fit_limits(memory, peaks, signal, pace)


@kernel
def _learn_error(memory: Any, peaks: Floats, cycle: Floats, error: float, step: Any, pace: Pace) -> None:
    """Move a point's limits, the 95% band and the cycle."""
    if _keep(memory, peaks, POINT, error / step.spread, pace):
        _fit_limits(memory, peaks, POINT, pace)
    memory.margin = _follow(memory.margin, abs(error) / step.spread, memory.learned[POINT])
    if len(cycle) > 1:
        band = memory.margin * step.spread
        cycle[step.clock % len(cycle)] += _clip(error, -band, band) / pace.cycles


@kernel
def _accept(memory: Any, accepted: Floats, work: Floats, value: float, span: float) -> None:
    """Move the level, and its long average over at most `span` points."""
    accepted[memory.accepted % len(accepted)] = value
    memory.accepted += 1
    memory.level = _median(accepted, min(memory.accepted, len(accepted)), work)
    memory.averaged = min(memory.averaged + 1, span)
    memory.slow += (memory.level - memory.slow) / memory.averaged


@kernel
def _slow_span(scores: Floats, pace: Pace) -> float:
    """Once a drift has had its alert, the long average starts again, and so catches up."""
    drifted = SWING if scores[SWING] > 1 else DRIFT
    return 2.0 * pace.spans[drifted] if scores[drifted] > 1 else pace.slow


@kernel
def _shift(memory: Any, arrays: Arrays, clock: int, pace: Pace) -> None:
    """Take the latest values, which were flagged, for the new level."""
    accepted, latest, cycle, undo, _, faults, _ = arrays
    memory.former, memory.doubt = memory.former if memory.doubt else memory.slow, pace.doubt
    accepted[:] = memory.level = memory.slow = _median(latest, len(latest), accepted)
    memory.signals[:], memory.averaged = 0.0, len(latest)
    faults[:] = 0
    # The cycle may have changed its shape with the level, or one of these points may be wrong besides.
    for ago in range(len(latest) if len(cycle) > 1 else 0):
        change = latest[(memory.seen - 1 - ago) % len(latest)] - memory.level
        at = (clock - ago) % len(undo)
        undo[at] = -change * (abs(change) > memory.margin)
        cycle[at :: len(undo)] -= undo[at]


@kernel
def _keep(memory: Any, peaks: Floats, signal: int, error: float, pace: Pace) -> bool:
    """Add an error to its block. Says whether the block is full."""
    peaks[signal, int(error < 0), 0] = max(peaks[signal, int(error < 0), 0], abs(error))
    memory.learned[signal] += 1
    return bool(memory.learned[signal] % max(pace.block, pace.spans[signal]) == 0)


@kernel
def _fit_limits(memory: Any, peaks: Floats, signal: int, pace: Pace) -> None:
    """Fit a signal's limits to its full blocks, and begin the next block."""
    own, blocks = peaks[signal], memory.learned[signal] // max(pace.block, pace.spans[signal])
    count = min(blocks, own.shape[1])
    first = int(count * pace.newest_share) if signal == DRIFT else 0
    # Within a day, a drift's blocks are days, and its limit must have seen each day of the week.
    fewest = 7 if signal == DRIFT and pace.day > 1 else pace.fewest
    if count - first >= fewest and blocks % (count // 64 + 1) == 0:  # More often would change little.
        both = np.maximum(own[0, first:count], own[1, first:count])
        for side in range(2):
            peak = own[side, first:count]
            top = np.quantile(peak, pace.tail.shares[2])
            sizes = _sizes(peak, both, top, pace) if signal == POINT else both
            low, high = np.quantile(sizes, pace.tail.shares[:2])
            memory.limits[signal, side] = _from_quantiles(low, high, top, len(both), pace.tail)
        if signal == POINT and pace.block == 1:  # Here every error is known, and the band need not trail.
            memory.margin = np.quantile(both, 0.95)
    for side in range(2):
        for block in range(min(count, own.shape[1] - 1), 0, -1):
            own[side, block] = own[side, block - 1]
        own[side, 0] = 0


@kernel
def _sizes(peaks: Floats, both: Floats, top: float, pace: Pace) -> Floats:
    """The errors from which one side's limit comes, so that large rises hide no fall, nor the reverse."""
    if pace.block > 1:  # A burst swings both ways, so the other side counts, as far as this one has gone.
        return np.minimum(both, top)
    own = both[peaks == both]
    return own if len(own) >= pace.tail.enough else both


@kernel
def _score(memory: Any, signal: int, error: float) -> float:
    """It stays finite where a constant series has taught a limit of 0."""
    return min(abs(error) / memory.limits[signal, int(error < 0)], 1e6) if error else 0.0


@kernel
def _clip(value: float, least: float, most: float) -> float:
    return min(max(value, least), most)


@kernel
def _towards(value: float, other: float) -> float:
    """As much of a value as lies between 0 and the other."""
    return _clip(value, min(other, 0.0), max(other, 0.0))


@kernel
def _follow(margin: float, size: float, count: int) -> float:
    """A running 95% quantile: up a lot after a larger error, and down a little after a smaller one."""
    return margin * float(np.exp(((size > margin) - 0.05) * 2 / min(count + 3, 64))) if margin else 2 * size


@kernel
def _median(values: Floats, count: int, work: Floats) -> float:
    """Of the first `count` values. On so few, a branch-free sort is the quickest."""
    for i in range(count):
        work[i] = values[i]
        for j in range(i, 0, -1):
            work[j - 1], work[j] = min(work[j - 1], work[j]), max(work[j - 1], work[j])
    return float(work[(count - 1) // 2] + work[count // 2]) / 2
