"""Give each point its verdict, in time order, and then learn from it."""

from typing import Any, NamedTuple

import numpy as np

from dq_plugin.methods.monitor import limits
from dq_plugin.methods.monitor.band import learn_width, width
from dq_plugin.methods.monitor.grid import Floats, Ints
from dq_plugin.methods.monitor.limits import Calibration
from dq_plugin.methods.monitor.windows import Rhythm, beyond, earlier, median
from dq_plugin.runtime.jit import kernel

ERROR, DRIFT, GRU, FOREST, ABOD, CBLOF = range(6)
SIGNALS = 6
_LATELY = 15
_LONGEST_INCIDENT = 8

MEMORY = np.dtype(
    [
        ("products", "<f8", (2, 3)),  # of yesterday's and last week's errors, with each other and today's
        ("lately", "<f8", _LATELY),  # the last errors
        ("drift", "<f8"),
        ("flagged", "<i8"),  # points in a row
    ]
)


class Evidence(NamedTuple):
    """What is known of each point before it is judged. Values are on the plan's transformed scale."""

    places: Ints
    value: Floats
    lstm: Floats
    gru: Floats
    usual: Floats
    distances: Floats  # [rows, 3]: the forest, ABOD and CBLOF
    slack: Floats  # the part of an error that a long or short day explains


class Strictness(NamedTuple):
    """Which limits apply."""

    paper: bool  # the 95% band and each detector's 98th percentile, in place of the tails
    vote: float  # a factor on the detectors' fitted limits


class Judged(NamedTuple):
    """For each point; NaN while the series warms up."""

    expected: Floats
    margin: Floats  # half the width of the 95% band
    ratios: Floats  # [rows, SIGNALS]: each signal over its limit


@kernel
def judge(
    memory: Any,
    band: Any,
    tails: Any,
    misses: Floats,
    clock: Ints,
    rhythm: Rhythm,
    calibration: Calibration,
    strictness: Strictness,
    evidence: Evidence,
) -> Judged:
    """Judge some points, and update the three records and `misses`, the LSTM's error at each step."""
    count = len(evidence.places)
    out = Judged(np.full(count, np.nan), np.full(count, np.nan), np.full((count, SIGNALS), np.nan))
    signals, work, lags = np.zeros(SIGNALS), np.zeros(_LATELY), np.zeros(2)
    for row, at in enumerate(evidence.places):
        if at < rhythm.warm_up:
            continue
        value, usual, slack = evidence.value[row], evidence.usual[row], evidence.slack[row]
        spread = width(band, clock[at], rhythm.day) if rhythm.period else 1.0
        is_ready = tails[ERROR].errors >= limits.FEWEST_ERRORS
        margin = tails[ERROR].common * spread if is_ready else np.inf
        for i, days in enumerate((1, 7)):
            then = earlier(at, days, rhythm.day, clock)
            # An incident enters no further than the band, or it would be expected again.
            lags[i] = _clip(misses[then], margin) if then >= 0 else 0.0
        expected = evidence.lstm[row] + _correction(memory.products, lags)
        miss = abs(value - expected)

        signals[ERROR] = max(abs(beyond(value, expected, usual)) - slack, 0) / spread
        signals[DRIFT] = _drift(memory, value - usual, rhythm.day) / spread
        signals[GRU] = abs(beyond(value, evidence.gru[row], usual)) / spread
        signals[FOREST] = evidence.distances[row, 0]
        signals[ABOD], signals[CBLOF] = (
            evidence.distances[row, 1] / spread,
            evidence.distances[row, 2] / spread,
        )
        if is_ready:
            out.expected[row], out.margin[row] = expected, margin
            ratios = out.ratios[row]
            if strictness.paper:
                _by_paper(ratios, signals, tails, _over(miss, margin))
            else:
                _by_tails(ratios, signals, tails, calibration, strictness.vote)
                # Noise that has just grown, and a daily job, are routine before any tail has learned them.
                work[:] = memory.lately
                routine = max(4 * median(work, _LATELY) * spread, _habit(misses, clock, at, rhythm.day))
                ratios[ERROR] = min(ratios[ERROR], _over(miss, routine))
                plain = _over(max(miss, abs(value - usual)) - slack, max(routine, 2.5 * margin))
                for i in range(DRIFT, SIGNALS):
                    ratios[i] = min(ratios[i], plain)
                memory.flagged = memory.flagged + 1 if ratios[ERROR] > 1 else 0

        misses[at] = value - evidence.lstm[row]
        memory.lately[tails[ERROR].errors % _LATELY] = miss / spread
        _learn_correction(memory.products, lags, _clip(misses[at], margin))
        learn_width(band, clock[at], rhythm.day, min(miss, 2 * margin))
        # A recovery is no alarm, but up to just past the band it is noise like any other.
        signals[ERROR] = (
            miss if strictness.paper else max(signals[ERROR] * spread, min(miss, 1.2 * margin))
        ) / spread
        # Where a block is one point, an incident of a few points must still count once.
        goes_on = calibration.block == 1 and 1 < memory.flagged <= _LONGEST_INCIDENT
        for i in range(SIGNALS):
            limits.learn(tails[i], min(signals[i], tails[i].common) if goes_on else signals[i], calibration)
    return out


@kernel
def _by_paper(ratios: Floats, signals: Floats, tails: Any, to_band: float) -> None:
    ratios[ERROR], ratios[DRIFT] = to_band, 0.0
    for i in range(GRU, SIGNALS):
        ratios[i] = _over(signals[i], tails[i].rare)


@kernel
def _by_tails(ratios: Floats, signals: Floats, tails: Any, calibration: Calibration, vote: float) -> None:
    for i in range(SIGNALS):
        limit = limits.record(tails[i], calibration)
        if i == DRIFT:
            # Series wander, so only a drift well past any before it is news.
            limit *= 1.15
        elif i == FOREST:
            # Its score stops growing outside the training range, so it has no tail to fit.
            limit = tails[i].regular * (1 - 1e-9)
        else:
            limit = min(limit, tails[i].fitted * (1.0 if i == ERROR else vote))
        ratios[i] = _over(signals[i], limit)


@kernel
def _clip(value: float, bound: float) -> float:
    return min(max(value, -bound), bound)


@kernel
def _over(size: float, limit: float) -> float:
    """A ratio that stays finite where a constant series has taught a limit of 0."""
    return min(size / limit, 1e6) if size > 0 else 0.0


@kernel
def _correction(products: Floats, lags: Floats) -> float:
    """Ridge regression on the LSTM's errors at this time yesterday and last week."""
    ridge = 0.1 * (products[0, 0] + products[1, 1])
    a, b, d = products[0, 0] + ridge, products[0, 1], products[1, 1] + ridge
    if not 0 < a * d - b * b < np.inf:
        return 0.0
    yesterday, last_week = d * products[0, 2] - b * products[1, 2], a * products[1, 2] - b * products[0, 2]
    return float(yesterday * lags[0] + last_week * lags[1]) / (a * d - b * b)


@kernel
def _learn_correction(products: Floats, lags: Floats, miss: float) -> None:
    for i in range(2):
        for j, other in enumerate((lags[0], lags[1], miss)):
            products[i, j] = products[i, j] * (1 - 1 / limits.MEMORY) + lags[i] * other


@kernel
def _drift(memory: Any, offset: float, day: int) -> float:
    """How far the series has stayed from its usual level. It rises over two hours, and falls at once."""
    drift = memory.drift + (offset - memory.drift) / max(3, day // 12)
    memory.drift = min(max(drift, min(offset, 0)), max(offset, 0))
    return float(abs(memory.drift))


@kernel
def _habit(misses: Floats, clock: Ints, at: int, day: int) -> float:
    """The error that a daily job explains: one seen within an hour of this time on two of the last three days."""
    worst = np.zeros(3)
    for days in range(3 if day >= 24 else 0):
        then = earlier(at, days + 1, day, clock)
        if then >= 0:
            for near in range(max(then - day // 24, 0), then + day // 24 + 1):
                worst[days] = max(worst[days], abs(misses[near]))
    return 1.5 * median(worst, 3)
