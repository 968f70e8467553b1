"""Find a series' cycle, where it begins, and whether the noise follows it."""

from itertools import pairwise

import numpy as np

from dq_plugin.monitoring.calendars import Floats

ALIKE = 0.6  # the largest shape-based distance between two cycles of one rhythm
WEEKS = 8


def shape_distance(a: Floats, b: Floats) -> float:
    """1 minus the normalised cross-correlation at lag 0. A flat stretch is like nothing."""
    a, b = a - a.mean(), b - b.mean()
    norm = np.linalg.norm(a) * np.linalg.norm(b)
    return float(1 - a @ b / norm) if norm else 1.0


def find_period(x: Floats, day: int) -> int:
    """The cycle in days, 1 or 7, or 0 for none, of a series with no gaps and `day` points a day.

    The halves of the last 14 days are compared, and so are those of earlier fortnights: the median
    distance is not swayed by one holiday. A week wins if weeks are much more alike than days, or if the
    daily peaks repeat weekly.
    """
    daily = _distance(x, day) if day > 1 else 1.0
    weekly = _distance(x, 7 * day)
    peaks = np.quantile(_cycles(x, day), 0.9, axis=1) if len(x) >= day else x[:0]
    if weekly < ALIKE and (weekly < 0.7 * daily or _distance(peaks, 7) < ALIKE / 3):
        return 7
    return int(daily < ALIKE)


def find_start(x: Floats, length: int) -> int:
    """The index at which to cut cycles so that, each at its own level, they have the lowest RMSE.

    The error is a step function of the cut, so candidates are tried in turn and not by a gradient.
    """
    count = min(len(x) // length - 1, WEEKS)
    if count < 2:
        return 0

    def error(start: int) -> float:
        cycles = x[start : start + count * length].reshape(count, length)
        cycles = cycles - cycles.mean(axis=1, keepdims=True)
        return float(np.mean((cycles - cycles.mean(axis=0)) ** 2))

    first = len(x) - (count + 1) * length
    return min(range(first, first + length, max(length // 28, 1)), key=error)


def noise_follows_level(x: Floats, length: int) -> bool:
    """Whether a cycle's high points vary about as much, in proportion, as its low points.

    Only then does a log help. Elsewhere it merely squeezes spikes into the noise.
    """
    cycles = _cycles(x, length)
    usual, changes = np.median(cycles, axis=0), np.abs(np.diff(cycles, axis=0))
    high = usual > usual.mean()
    if np.quantile(cycles, 0.02) <= 0 or high.all() or not high.any():
        return False
    levels = usual[high].mean() / usual[~high].mean()
    return bool(levels > 1.3 and np.median(changes[:, high]) > np.median(changes[:, ~high]) * levels**0.75)


def _cycles(x: Floats, length: int) -> Floats:
    return x[len(x) % length :].reshape(-1, length)[-7 * WEEKS :]


def _distance(x: Floats, length: int) -> float:
    """The median distance from each cycle to the next."""
    cycles = _cycles(x, length)
    if len(cycles) < 2:
        return 1.0
    return float(np.median([shape_distance(a, b) for a, b in pairwise(cycles)]))
