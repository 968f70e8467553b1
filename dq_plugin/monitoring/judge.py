"""Give each point its verdict, in time order, and then learn from it if it was ordinary."""

from typing import Any, NamedTuple

import numpy as np

from dq_plugin.monitoring.calendars import Floats
from dq_plugin.monitoring.limit import Tail, from_quantiles
from dq_plugin.runtime.jit import kernel

POINT, DRIFT, STUCK = range(3)
RISE, FALL = range(2)

MEMORY = np.dtype(
    [
        ("level", "<f8"),
        ("former", "<f8"),  # the level before a shift
        ("slow", "<f8"),  # the level's long average, from which a drift is measured
        ("drift", "<f8"),
        ("margin", "<f8"),  # half the 95% band
        ("value", "<f8"),  # the last one
        ("repeats", "<i8"),  # of that value
        ("seen", "<i8"),
        ("accepted", "<i8"),
        ("averaged", "<f8"),  # points in the long average
        ("run", "<i8"),  # flagged points lately, less the others
        ("doubt", "<i8"),  # points for which a return to the former level is no news
        ("errors", "<i8", 2),  # these and the rest are by POINT and DRIFT, and then by RISE and FALL
        ("limits", "<f8", (2, 2)),
        ("block", "<f8", (2, 2)),
    ]
)
STEP = np.dtype(
    [
        ("slot", "<i8"),
        ("clock", "<i8"),  # the slot, as the wall clock counts
        ("value", "<f8"),
        ("effect", "<f8"),
        ("other", "<f8"),  # how far the effect may be off, as on a holiday that is worked
        ("spread", "<f8"),
        ("is_usual", "?"),  # false on holidays and closed days, which teach nothing
        ("is_cleared", "?"),
    ]
)


class Pace(NamedTuple):
    """A series' constants. `engine.py` explains them."""

    day: int
    block: int
    fewest: int
    doubt: int
    fast: float
    slow: float
    cycles: float
    drift_margin: float
    calm: float
    repeats: float
    trained: int


class Arrays(NamedTuple):
    """The part of a series' state whose size depends on its step."""

    accepted: Floats  # the last ordinary values, less their effects
    latest: Floats  # the last values of any kind
    cycle: Floats  # corrections to the daily or weekly effects
    habits: Floats  # the error that is excused at each time of the week or year
    peaks: Floats  # each block's worst errors, by signal and side


_from_quantiles = kernel(from_quantiles)


@kernel
def judge(memory: Any, arrays: Arrays, steps: Any, pace: Pace, tail: Tail) -> tuple[Floats, Floats]:
    """Each step's forecast, slow forecast and 95% margin, and its scores as a point, a drift and stuck."""
    forecasts, scores = np.full((len(steps), 3), np.nan), np.full((len(steps), 3), np.nan)
    accepted, latest, cycle, habits, peaks = arrays
    size, work = len(accepted), accepted.copy()
    for row, step in enumerate(steps):
        effect, at = step.effect + cycle[step.clock % len(cycle)], step.clock % len(habits)
        value = step.value - effect
        error = value - memory.level
        # Anything between the forecast and one of these is excused.
        back = memory.former + step.effect - effect - memory.level if memory.doubt else 0.0
        excuses = (0.0, back, step.other, habits[at])
        beyond = error - min(max(error, min(excuses)), max(excuses))
        score = _score(memory, POINT, beyond / step.spread)
        is_ordinary = step.is_usual and _score(memory, POINT, error / step.spread) <= 1
        drift = 0.0
        if is_ordinary and memory.accepted:
            offset = (value - memory.slow) / step.spread
            memory.drift += (offset - memory.drift) / pace.fast
            drift = min(max(memory.drift, min(offset, 0)), max(offset, 0))  # It ends when the value is back.
        if step.is_usual:
            memory.repeats, memory.value = (memory.repeats + 1) * (step.value == memory.value), step.value
        stuck = memory.repeats / pace.repeats if pace.repeats and step.is_usual else 0.0
        drifted = _score(memory, DRIFT, drift / pace.drift_margin)
        if memory.errors[POINT] >= pace.fewest * pace.block:
            forecasts[row] = memory.level + effect, memory.slow + effect, memory.margin * step.spread
            scores[row] = score, drifted, stuck
        if not step.is_usual:
            continue

        is_excused = score <= 1 and not is_ordinary
        is_back = is_excused and error * back > 0
        habits[at] = error if step.is_cleared and score > 1 else 0.0 if is_ordinary else habits[at]
        latest[memory.seen % size] = value
        memory.seen, memory.doubt = memory.seen + 1, max(memory.doubt - (stuck <= 1), 0)
        memory.run = min(memory.run + 1, 2 * size) if score > 1 else max(memory.run - 1, 0)
        # An incident teaches nothing, unless training saw it or it has lasted.
        is_lesson = memory.accepted > 0 and stuck <= 1
        has_lasted = memory.run > size
        if is_lesson and (is_ordinary or has_lasted or (step.slot <= pace.trained and not is_excused)):
            _learn(memory, peaks, POINT, error / step.spread, pace, tail)
            memory.margin = _follow(memory.margin, abs(error) / step.spread, memory.errors[POINT])
            if len(cycle) > 1:
                band = memory.margin * step.spread
                cycle[step.clock % len(cycle)] += min(max(error, -band), band) / pace.cycles
        most = pace.calm if memory.errors[DRIFT] > pace.slow else 1.0
        if is_lesson and is_ordinary and (drifted <= most or step.slot <= pace.trained):
            _learn(memory, peaks, DRIFT, drift, pace, tail)
        if is_back and _score(memory, POINT, (error - back) / step.spread) <= 1:
            accepted[:] = memory.level = memory.slow = memory.former
            cycle[:] = 0
        elif is_ordinary or is_back:
            accepted[memory.accepted % size] = value
            memory.accepted += 1
            memory.level = _median(accepted, min(memory.accepted, size), work)
            # Once a drift has had its alert, the average starts again, and so catches up.
            span = 1.0 if is_back else 2 * pace.fast if drifted > 1 else pace.slow
            memory.averaged = min(memory.averaged + 1, span)
            memory.slow += (memory.level - memory.slow) / memory.averaged
        elif score > 1 and memory.run >= size:
            memory.former, memory.doubt = memory.former if memory.doubt else memory.slow, pace.doubt
            memory.level = memory.slow = _median(latest, size, work)
            accepted[:], memory.drift, memory.averaged = memory.level, 0.0, size
            # The cycle may have changed its shape with the level. Within a day, it has on every weekday.
            for ago in range(size * (len(cycle) > 1 and stuck <= 1)):
                change = latest[(memory.seen - 1 - ago) % size] - memory.level
                stride = pace.day if pace.day > 1 else len(cycle)
                cycle[(step.clock - ago) % stride :: stride] += change * (abs(change) > memory.margin)
    return forecasts, scores


@kernel
def _score(memory: Any, signal: int, error: float) -> float:
    """It stays finite where a constant series has taught a limit of 0."""
    return min(abs(error) / memory.limits[signal, int(error < 0)], 1e6) if error else 0.0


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


@kernel
def _learn(memory: Any, every: Floats, signal: int, error: float, pace: Pace, tail: Tail) -> None:
    """Keep each block's worst rise and fall, and refit the limits."""
    worst = memory.block[signal]
    worst[RISE], worst[FALL] = max(worst[RISE], error), max(worst[FALL], -error)
    memory.errors[signal] += 1
    blocks, rest = divmod(memory.errors[signal], pace.block)
    if rest:
        return
    peaks = every.reshape(2, 2, -1)[signal]
    for side in (RISE, FALL):
        peaks[side, (blocks - 1) % peaks.shape[1]], worst[side] = worst[side], 0.0
    # Drifts are averages, so that several in a row tell no more than one.
    count, alike = min(blocks, peaks.shape[1]), max(signal * pace.fast / pace.block, 1.0)
    if blocks >= pace.fewest * alike and blocks % (count // 32 + 1) == 0:  # More often would change little.
        low, high, top = [round(share * (count - 1)) for share in tail.shares]
        both = np.sort(np.maximum(peaks[RISE, :count], peaks[FALL, :count]))
        if signal == POINT and pace.block == 1:  # Here every error is known, and the band need not trail.
            memory.margin = both[round(0.95 * (count - 1))]
        for side in (RISE, FALL):
            own = np.sort(peaks[side, :count].copy())
            # In even noise, each side has half of the errors above the high quantile.
            limit = _from_quantiles(
                both[low], both[high], own[(high + count) // 2], own[top], count / alike, tail
            )
            memory.limits[signal, side] = limit
