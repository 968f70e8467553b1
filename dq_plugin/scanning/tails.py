"""Where a column's honest values end.

Amounts have long tails, so distance alone proves nothing. What does is a gap: on a log scale, honest values
thin out steadily, and mistakes such as a wrong unit lie apart from them.
"""

from dataclasses import dataclass

import numpy as np

LEAST_ROWS = 30
"""Fewer values do not show how a tail thins out."""
_MOST_BEYOND = 0.05
"""A larger group beyond a gap is a second kind of record, such as another product."""
_LEAST_GAP = np.log(3)
"""Prices and counts come in steps of two or so."""
_SURPRISE = 6
"""A gap counts if an exponential tail leaves one so wide with a chance of e to the minus this."""
_LEAST_SCALE = 0.1
"""Where many values are equal, the tail would seem to end at once."""
_TAIL_ROWS = 50
"""The largest values, from which a tail is measured."""


@dataclass(frozen=True)
class Fence:
    """A limit. `is_crossed` says whether sampled values lie beyond it, or whether it only guards new rows."""

    at: float
    is_crossed: bool


def fences(values: np.ndarray, unsampled: float = 1) -> tuple[Fence, Fence]:
    """The low and high limit of some finite values, from a table that has `unsampled` times as many."""
    middle = float(np.median(values))
    offsets = values - middle
    # On a side with few values, such as below a median of 0, the other side tells what is far.
    usual = float(np.quantile(abs(offsets), 1 - _MOST_BEYOND))
    low, high = (_reach(side * offsets, usual, unsampled) for side in (-1, 1))
    return Fence(middle - low.at, low.is_crossed), Fence(middle + high.at, high.is_crossed)


def tiny_fence(values: np.ndarray) -> float | None:
    """A low limit for positive amounts that stay within a few times each other, if some are a hundredth."""
    if values.min() <= 0:
        return None
    logs = np.sort(np.log(values))
    gaps = np.diff(logs[: int(_MOST_BEYOND * len(logs)) + 2])
    last = int(gaps.argmax())
    is_apart = gaps[last] > max(2 * _LEAST_GAP, logs[int(0.9 * len(logs))] - logs[last + 1])
    return float(np.exp(logs[last] + gaps[last] / 2)) if is_apart else None


def rounded(limit: float, towards: float) -> float:
    """A limit with few digits, no nearer to the values, which lie `towards`.

    >>> rounded(291_337.5, 7000), rounded(2031.4, 2020), rounded(-0.0423, 0.5)
    (300000.0, 2032.0, -0.05)
    """
    if not np.isfinite(limit):
        return limit
    digits = 1 - int(np.floor(np.log10(abs(limit - towards) or 1)))
    outwards = np.ceil if limit > towards else np.floor
    return round(float(outwards(limit * 10.0**digits) / 10.0**digits), digits) + 0.0


def _reach(offsets: np.ndarray, usual: float, unsampled: float) -> Fence:
    logs = np.log(np.sort(offsets[offsets > 0])[::-1].clip(usual / 3))
    if not len(logs):
        return Fence(3 * usual if usual else np.inf, False)
    if usual:
        logs = np.append(logs, np.log(usual / 3))
    # From the middle outwards, so that the wildest values do not hide the others.
    for last in np.flatnonzero(
        -np.diff(logs[: int(_MOST_BEYOND * (len(offsets) if usual else len(logs))) + 3]) > _LEAST_GAP
    )[::-1]:
        inner = max(logs[last + 1], np.log(usual or 1e-300))
        gap = logs[last] - inner
        if gap > _LEAST_GAP and (last + 1) * gap > _SURPRISE * _scale(logs[last + 1 :]):
            return Fence(float(np.exp(inner + gap / 2)), True)
    margin = max(_LEAST_GAP, _scale(logs) * (_SURPRISE + np.log(unsampled)) / 2 * (1 + (unsampled > 1)))
    return Fence(float(max(np.exp(min(logs[0] + margin, 700)), 3 * usual)), False)


def _scale(logs: np.ndarray) -> float:
    """Hill's estimate of how slowly a tail thins out, from its largest values."""
    tail = logs[: min(_TAIL_ROWS, len(logs) // 2 + 2)]
    return max(float(np.mean(tail - tail[-1])), _LEAST_SCALE) if len(tail) > 2 else 1.0
