"""Give each point its verdict, in time order, and then learn from it."""

from typing import Any, NamedTuple

import numpy as np

from dq_plugin.monitoring.calendars import Floats, Ints
from dq_plugin.monitoring.published import alerts, limits
from dq_plugin.monitoring.published.alerts import ABOD, CBLOF, DRIFT, ERROR, FOREST, GRU, SIGNALS
from dq_plugin.monitoring.published.band import learn_width, width
from dq_plugin.monitoring.published.limits import Calibration
from dq_plugin.monitoring.published.windows import Rhythm, beyond, earlier, median
from dq_plugin.runtime.jit import kernel

_LATELY = 15
_LONGEST_INCIDENT = 8

MEMORY = np.dtype(
    [
        ("products", "<f8", (2, 3)),  # of yesterday's and last week's errors, with each other and today's
        ("lately", "<f8", _LATELY),  # the last errors
        ("drift", "<f8"),
        ("flagged", "<i8"),  # points in a row
        ("calm", "<i8"),  # points since the baseline's last flag
    ]
)


class Forecasts(NamedTuple):
    """What is known of each point before it is judged. Values are on the plan's transformed scale."""

    places: Ints
    value: Floats
    lstm: Floats
    gru: Floats
    usual: Floats
    distances: Floats  # [rows, 3]: the forest, ABOD and CBLOF
    leeway: Floats  # how much higher the forecast is if the cycle scales with the level, or if it does not
    slack: Floats  # the part of an error that a long or short day explains


class Strictness(NamedTuple):
    """Which limits apply."""

    paper: bool  # the 95% band and each detector's 98th percentile, in place of the tails
    either: bool  # whether each half can raise an alert by itself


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
    forecasts: Forecasts,
) -> Judged:
    """Judge some points, and update `memory`, `band`, `tails` and `misses`, the LSTM's error at each step."""
    count = len(forecasts.places)
    out = Judged(np.full(count, np.nan), np.full(count, np.nan), np.full((count, SIGNALS), np.nan))
    signals, work, lags = np.zeros(SIGNALS), np.zeros(_LATELY), np.zeros(2)
    for row, at in enumerate(forecasts.places):
        if at < rhythm.warm_up:
            continue
        value, usual, slack = forecasts.value[row], forecasts.usual[row], forecasts.slack[row]
        spread = width(band, clock[at], rhythm.day) if rhythm.period else 1.0
        is_ready = tails[ERROR].errors >= limits.FEWEST_ERRORS
        margin = tails[ERROR].common * spread if is_ready else np.inf
        for i, days in enumerate((1, 7)):
            then = earlier(at, days, rhythm.day, clock)
            # An incident enters no further than the band, or it would be expected again.
            lags[i] = _clip(misses[then], margin) if then >= 0 else 0.0
        expected = forecasts.lstm[row] + _correction(memory.products, lags)
        miss = abs(value - expected)

        other = expected + forecasts.leeway[row]
        unexplained = min(abs(beyond(value, expected, usual)), abs(beyond(value, other, usual)))
        signals[ERROR] = max(unexplained - slack, 0) / spread
        signals[DRIFT] = _drift(memory, value - usual, rhythm.day) / spread
        signals[GRU] = abs(beyond(value, forecasts.gru[row], usual)) / spread
        signals[FOREST] = forecasts.distances[row, 0]
        for i in (ABOD, CBLOF):
            signals[i] = forecasts.distances[row, i - FOREST] / spread

        if is_ready:
            out.expected[row], out.margin[row], ratios = expected, margin, out.ratios[row]
            offset, routine = max(miss, abs(value - usual)) - slack, 0.0
            if offset > margin:
                work[:] = memory.lately
                routine = max(4 * median(work, _LATELY) * spread, alerts.habit(misses, clock, at, rhythm.day))
            is_news = alerts.is_news(memory.calm, tails[ERROR].errors // calibration.block, at, rhythm)
            point = alerts.Point(miss, offset, margin, routine, is_news)
            if strictness.paper:
                alerts.by_paper(ratios, signals, tails, point)
            else:
                alerts.by_tails(ratios, signals, tails, point, calibration, strictness.either)
                memory.flagged = memory.flagged + 1 if ratios[ERROR] > 1 else 0
                memory.calm = 0 if max(ratios[ERROR], ratios[DRIFT]) > 1 else memory.calm + 1

        misses[at] = value - forecasts.lstm[row]
        memory.lately[tails[ERROR].errors % _LATELY] = miss / spread
        _learn_correction(memory.products, lags, _clip(misses[at], margin))
        learn_width(band, clock[at], rhythm.day, min(miss, 2 * margin))
        # A recovery is no alarm, but up to just past the band it is noise like any other.
        signals[ERROR] = max(signals[ERROR], min(miss, 1.2 * margin) / spread)
        # Where a block is one point, an incident of a few points must still count once.
        if calibration.block == 1 and 1 < memory.flagged <= _LONGEST_INCIDENT:
            signals[ERROR] = min(signals[ERROR], tails[ERROR].common)
        for i in range(SIGNALS):
            limits.learn(tails[i], signals[i], calibration, strictness.paper or i == ERROR)
    return out


@kernel
def _clip(value: float, bound: float) -> float:
    return min(max(value, -bound), bound)


@kernel
def _correction(products: Floats, lags: Floats) -> float:
    """Ridge regression on the LSTM's errors at this time yesterday and last week."""
    ridge = 0.1 * (products[0, 0] + products[1, 1])
    a, b, d = products[0, 0] + ridge, products[0, 1], products[1, 1] + ridge
    if not 0 < a * d - b * b < np.inf:
        return 0.0
    yesterday, last_week = d * products[0, 2] - b * products[1, 2], a * products[1, 2] - b * products[0, 2]
    return float((yesterday * lags[0] + last_week * lags[1]) / (a * d - b * b))


@kernel
def _learn_correction(products: Floats, lags: Floats, miss: float) -> None:
    for i in range(2):
        for j, other in enumerate((lags[0], lags[1], miss)):
            products[i, j] = products[i, j] * (1 - 1 / limits.REMEMBERED) + lags[i] * other


@kernel
def _drift(memory: Any, offset: float, day: int) -> float:
    """How far the series has stayed from its usual level. It rises over two hours, and falls at once."""
    drift = memory.drift + (offset - memory.drift) / max(3, day // 12)
    memory.drift = min(max(drift, min(offset, 0)), max(offset, 0))
    return float(abs(memory.drift))
