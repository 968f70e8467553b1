"""The two alert rules. Each fills `ratios` with a point's signals over their limits: above 1 is an alert."""

from typing import Any, NamedTuple

import numpy as np

from dq_plugin.monitoring.calendars import Floats, Ints
from dq_plugin.monitoring.published.limits import Calibration, record_size
from dq_plugin.monitoring.published.windows import FEWEST_CYCLES, USUAL_POINTS, Rhythm, earlier, median
from dq_plugin.runtime.jit import kernel

# The baseline's two signals, then the vote's four.
ERROR, DRIFT, GRU, FOREST, ABOD, CBLOF = range(6)
SIGNALS = 6
_BANDS = 2.5


class Point(NamedTuple):
    """What the rules know of a point besides its signals. All are sizes, on the transformed scale."""

    miss: float  # from the forecast
    offset: float  # from the forecast or the usual level, whichever is further
    margin: float  # half the band
    routine: float  # the error that growing noise or a schedule explains, before any tail has learned it
    is_news: bool


@kernel
def by_paper(ratios: Floats, signals: Floats, tails: Any, point: Point) -> None:
    """Outside the 95% band, and past each detector's 98th percentile."""
    ratios[ERROR], ratios[DRIFT] = _over(point.miss, point.margin), 0.0
    for i in range(GRU, SIGNALS):
        ratios[i] = _over(signals[i], tails[i].rare)


@kernel
def by_tails(
    ratios: Floats, signals: Floats, tails: Any, point: Point, calibration: Calibration, either: bool
) -> None:
    """Far out in each signal's own tail. With `either`, each half can raise an alert by itself."""
    limit = min(record_size(tails[ERROR], calibration), tails[ERROR].fitted)
    # Plain noise sets records too, so no alert is raised this close to the band.
    noise = min(calibration.sigmas / 2, _BANDS) * point.margin
    ratios[ERROR] = min(_over(signals[ERROR], limit), _over(point.miss, max(point.routine, noise)))
    # Series wander, so only a drift well past any before it counts.
    ratios[DRIFT] = _over(signals[DRIFT], 1.15 * record_size(tails[DRIFT], calibration))
    # The forest's score stops growing outside the training range, so it has no tail to fit.
    ratios[FOREST] = _over(signals[FOREST], tails[FOREST].regular * (1 - 1e-9))
    # Two halves are two chances of a false alarm, so the vote overrules a calm baseline only on records.
    overrules = either and ratios[ERROR] <= 1
    for i in (GRU, ABOD, CBLOF):
        limit = record_size(tails[i], calibration)
        ratios[i] = _over(signals[i], limit if overrules else min(limit, tails[i].fitted))
    # A strange window is no alert while the value itself is close to what is expected.
    most = _over(point.offset, max(point.routine, _BANDS * point.margin))
    for i in range(DRIFT, SIGNALS):
        is_muted = not point.is_news and (overrules or i == DRIFT)
        ratios[i] = min(ratios[i], most, 1.0 if is_muted else np.inf)


@kernel
def is_news(calm: int, blocks: int, at: int, rhythm: Rhythm) -> bool:
    """Whether a record may raise an alert by itself, `calm` points after the last.

    Not before the usual level is known, and not while it catches up with a shift that has had its alert.
    """
    is_known = blocks >= 48 and at >= FEWEST_CYCLES * rhythm.period * rhythm.day
    return bool(is_known and not 1 < calm <= max(2 * rhythm.day, USUAL_POINTS))


@kernel
def habit(misses: Floats, clock: Ints, at: int, day: int) -> float:
    """The error that a schedule explains.

    It was seen at about this time on two of the last three days, or in each of the last three weeks.
    """
    daily, weekly = np.zeros(3), np.zeros(3)
    for back in range(3):
        daily[back] = _worst_near(misses, earlier(at, back + 1, day, clock), day // 24)
        weekly[back] = _worst_near(misses, earlier(at, 7 * (back + 1), day, clock), day // 24)
    return 1.5 * max(median(daily, 3) if day >= 24 else 0.0, weekly.min())


@kernel
def _worst_near(misses: Floats, then: int, hour: int) -> float:
    worst = 0.0
    if then >= 0:
        for near in range(max(then - hour, 0), then + hour + 1):
            worst = max(worst, abs(misses[near]))
    return worst


@kernel
def _over(size: float, limit: float) -> float:
    """A ratio that stays finite where a constant series has taught a limit of 0."""
    return min(size / limit, 1e6) if size > 0 else 0.0
