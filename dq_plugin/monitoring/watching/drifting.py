"""Hold the last few batches against those of long ago, since a forecast follows a slow drift."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from dq_plugin.monitoring.calendars import Floats
from dq_plugin.monitoring.forecast import EVIDENCE, LEVEL_POINTS, quantile
from dq_plugin.monitoring.watching.judging import FEWEST_BATCHES, MAD_TO_DEVIATION, Baseline, Change, Occasion
from dq_plugin.monitoring.watching.measuring import WHOLE, Tallies, Tally
from dq_plugin.monitoring.watching.metrics import MAY_DRIFT

DRIFT_MATTERS = 2.0
"""Seasons and prices move things too, so a drift must go so many times as far as a sudden change."""
_LONG_AGO = 3
"""Long ago is the oldest of so many parts of the history, which leaves a drift twice its length to show."""
DEVIATIONS = 4.0
"""Every metric is looked at again with each batch, so chance must hardly ever take it this far."""


def judge_drift(
    changes: Iterable[Change], history: Baseline, batch: Tallies, occasion: Occasion, since: Mapping[str, int]
) -> None:
    """Flag the changes that have drifted, and clear those that have come back.

    Args:
        since: For some columns, the last batch that a reviewer accepted. The levels before it are past.
    """
    for change in (x for x in changes if x.metric in MAY_DRIFT and x.expected is not None):
        name = change.column or WHOLE
        tallies = [x for x in history[name] if name not in since or x.position >= since[name]]
        if len(old := tallies[: len(tallies) // _LONG_AGO]) >= FEWEST_BATCHES:
            _judge(change, [*old, *tallies[-LEVEL_POINTS:], batch[name]], occasion)


def _judge(change: Change, tallies: Sequence[Tally], occasion: Occasion) -> None:
    reading = MAY_DRIFT[change.metric](tallies)
    if not reading or np.ptp(reading.scaled) <= reading.matters:
        return
    times, is_rows = np.array([x.position for x in tallies]), change.metric == "rows"
    # The calendar's trend may have been learned from the drift itself.
    added = np.array([occasion.effects.get(x, 0) - occasion.slope * x for x in times.tolist()]) * is_rows
    values = reading.scaled - added
    # The judged batch is not among the recent ones, so a drift stays flagged until a batch comes back.
    known = np.flatnonzero(np.isfinite(values[:-1]))
    old, recent = known[:-LEVEL_POINTS], known[-LEVEL_POINTS:]
    if len(old) < FEWEST_BATCHES:
        return
    then, now = median(values[old]), median(values[recent])
    if abs(now - then) <= reading.matters:
        return
    noise = np.sqrt(median(reading.variances))
    trend, chance = _trend(times[old], values[old], median(times[recent]), noise)
    # A trend that the history showed may go on or end, and the rows may always grow.
    low, high = then + min(trend, 0), np.inf if is_rows else then + max(trend, 0)
    gap, own = (x - np.clip(x, low, high) for x in (now, values[-1]))
    reach = max(DRIFT_MATTERS * reading.matters, chance)
    is_back = abs(gap) > reach / 2 and abs(values[-1] - (now - gap)) < abs(gap) / 2
    if is_back and change.is_flagged:
        change.is_flagged = False
    elif abs(gap) > reach and own / gap >= 1 / 2 and not change.is_flagged:
        change.is_flagged, change.cause = True, "It has drifted there over many batches"
    else:
        return
    change.low, change.expected, change.high = (
        reading.unscaled(now - gap + added[-1] + x * abs(gap) / 2) for x in (-1, 0, 1)
    )


def _trend(times: Floats, values: Floats, until: float, noise: float) -> tuple[float, float]:
    """How far a Theil-Sen line moves from the middle of `times`, and how far off chance may put a level."""
    slope = theil_sen(times, values)
    rest, ahead = values - slope * times, until - median(times)
    spread = max(robust_spread(rest), noise)
    of_levels = np.sqrt(1 / len(times) + 1 / LEVEL_POINTS)
    of_trend = ahead / times.std() / np.sqrt(len(times))
    return slope * ahead, spread * max(DEVIATIONS * of_levels, EVIDENCE * of_trend)


def theil_sen(times: Floats, values: Floats) -> float:
    """The median of the slopes between all pairs of points."""
    first, second = np.triu_indices(len(times), 1)
    return median((values[second] - values[first]) / (times[second] - times[first]))


def robust_spread(values: Floats) -> float:
    """The median absolute deviation, on the scale of a standard deviation."""
    return MAD_TO_DEVIATION * median(abs(values - median(values)))


def median(values: Floats) -> float:
    return float(quantile(values, 0.5))
