"""Learn, from a stream of errors, the size at which one deserves an alert.

An exponential tail is fitted to the worst error of each block of points, about an hour, so that an
incident counts once however long it lasts. The fit reads two central quantiles, which incidents hardly
move: the next one is flagged like the last. (The mean excess over a high quantile is the textbook fit,
but the incidents themselves inflate it until they pass unseen.)
"""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from dq_plugin.monitoring.calendars import Floats
from dq_plugin.runtime.jit import kernel

REMEMBERED = 1024  # blocks of peaks, and points of recent errors
FEWEST_ERRORS = 12
_FEWEST_PEAKS = 24

TAIL = np.dtype(
    [
        ("peaks", "<f8", REMEMBERED),
        ("recent", "<f8", REMEMBERED),
        ("errors", "<i8"),  # how many it has seen
        ("peak", "<f8"),  # of the unfinished block
        ("common", "<f8"),  # exceeded by 5% of recent errors
        ("rare", "<f8"),  # by 2% of them
        ("regular", "<f8"),  # reached by 1% of peaks, and by four at least
        ("worst", "<f8"),  # of the finished blocks
        ("fitted", "<f8"),  # the limit by the fit
    ]
)


class Fit(NamedTuple):
    """Two quantiles of the peaks, and where Gaussian noise would put them, in standard deviations."""

    shares: tuple[float, float]
    sigmas: tuple[float, float]


class Calibration(NamedTuple):
    """How errors at one step are fitted. Until there are enough blocks, single points stand in."""

    block: int
    of_points: Fit
    of_peaks: Fit
    sigmas: float  # where Gaussian noise gets its limit


def calibrate(day: int) -> Calibration:
    """A finer step has more chances of a false alarm, so its limit is higher: from 4 sigma to 6."""

    def fit(block: int) -> Fit:
        # The smallest single errors say nothing of the tail, while even a low peak does.
        shares = (0.5, 0.85) if block == 1 else (0.25, 0.75)
        low, high = (NormalDist().inv_cdf((1 + share ** (1 / block)) / 2) for share in shares)
        return Fit(shares, (low, high))

    block = max(day // 24, 4) if day >= 24 else 1
    return Calibration(block, fit(1), fit(block), min(4 + 0.35 * math.log(day), 6.0))


@kernel
def record_size(tail: Any, calibration: Calibration) -> float:
    """The size of a clear record, which is news whatever the fit says. Early records come too easily."""
    blocks = max(tail.errors / calibration.block, min(tail.errors, _FEWEST_PEAKS))
    return float(tail.worst * (1.1 + 5 / blocks))


@kernel
def learn(tail: Any, error: float, calibration: Calibration, with_band: bool) -> None:
    """Take in one more error, and refit as often as that could matter: `common` and `rare` if asked."""
    tail.recent[tail.errors % REMEMBERED] = error
    tail.peak = max(tail.peak, error)
    tail.errors += 1
    blocks = tail.errors // calibration.block
    if tail.errors % calibration.block == 0:
        forgotten = tail.peaks[(blocks - 1) % REMEMBERED]
        tail.peaks[(blocks - 1) % REMEMBERED] = tail.peak
        tail.worst = tail.peaks.max() if forgotten == tail.worst else max(tail.worst, tail.peak)
        tail.peak = 0.0
    if blocks < _FEWEST_PEAKS:
        tail.worst = max(tail.worst, error)
    if tail.errors % max(1, min(tail.errors // 16, 256)) == 0:
        _refit(tail, calibration, with_band)


@kernel
def _refit(tail: Any, calibration: Calibration, with_band: bool) -> None:
    blocks = tail.errors // calibration.block
    by_points = blocks < _FEWEST_PEAKS or calibration.block == 1
    recent = tail.recent[: min(tail.errors, REMEMBERED)]
    peaks = np.sort(recent if by_points else tail.peaks[: min(blocks, REMEMBERED)])
    if with_band:
        recent = peaks if by_points else np.sort(recent)
        tail.common, tail.rare = _quantile(recent, 0.95), _quantile(recent, 0.98)
    tail.regular = peaks[max(len(peaks) - max(len(peaks) // 100, 4), 0)]
    fitted = _extend(peaks, calibration.of_points if by_points else calibration.of_peaks, calibration.sigmas)
    # A fit to few blocks is unsure, and so errs on the quiet side.
    fitted *= 1 + 3 * min(calibration.block, 4) / max(blocks, FEWEST_ERRORS)
    # Whatever the shape, what happens every few hours is normal, and four times the regular worst is not.
    tail.fitted = max(min(fitted, 4 * tail.regular), 2 * _quantile(peaks, 0.9))


@kernel
def _extend(peaks: Floats, fit: Fit, sigmas: float) -> float:
    """Follow the straight line through two quantiles out to the limit."""
    low, high = _quantile(peaks, fit.shares[0]), _quantile(peaks, fit.shares[1])
    if low == 0:
        return np.inf
    # Quantiles further apart than even exponential noise puts them mean a series that lives in bursts.
    # Its bursts are no news, and its limit climbs steeply until only records are left.
    burstiness = max(high / low / max((fit.sigmas[1] / fit.sigmas[0]) ** 1.4, 1.55), 1.0)
    slope = (high - low) / (fit.sigmas[1] - fit.sigmas[0])
    return float(high + slope * (sigmas - fit.sigmas[1]) * burstiness**10)


@kernel
def _quantile(ordered: Floats, share: float) -> float:
    place = share * (len(ordered) - 1)
    below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
    return float(below + (above - below) * (place % 1))
