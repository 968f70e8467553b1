"""Find the training values that lie far beyond all others, before a model can take them for normal.

Thirty stays of 3,650 days make a dense spot, which trees learn as a place where real rows live. Here each
tail is judged by the values inside it, taken to fall off exponentially, as a power law does on a log scale.
"""

import numpy as np

from dq_plugin.methods.anomalies.frame import Array, known

_FALSE_ALARMS = 0.01
"""The chance that a tail with no wild value is found to have some."""
_EDGE, _SHOULDER = 4 / 3, 5
"""A tail's scale is measured between two shares of the values: a third more than may be wild, and five times
that."""
_MOST_EDGE = 0.1
_WIDE = 2
"""An empty stretch counts from so many scales. Rounding leaves narrower ones between honest values."""


def beyond(values: Array, share: float, steps: Array) -> Array:
    """For each cell, 1 if it is wildly high for its column, -1 if wildly low, and else 0.

    Up to `share` of a column can be wild on each side. `steps` has the least scale of each column's tails.
    """
    high, low = (
        side * values
        > [_fence(side * known(x), share, step) for x, step in zip(values.T, steps, strict=True)]
        for side in (1, -1)
    )
    return np.asarray(high.astype(int) - low)


def _fence(values: Array, share: float, step: float) -> float:
    """The value above which all are wild: they lie too far out, or past too wide an empty stretch."""
    falling, n = np.sort(values)[::-1], len(values)
    outer = min(_EDGE * share, _MOST_EDGE)
    edge, shoulder = falling[int(outer * n)], falling[int(_SHOULDER * outer * n)]
    scale = max((edge - shoulder) / np.log(_SHOULDER), step)
    surprise = np.log(max(outer * n, 1) / _FALSE_ALARMS)
    # In such a tail, the stretch below the k-th largest value is exponential with a mean of scale / k.
    stretches = -np.diff(falling[: int(share * n) + 1])
    least = scale * np.maximum(surprise / np.arange(1, len(stretches) + 1), _WIDE)
    empty = np.flatnonzero(stretches > least)
    return float(min(edge + scale * surprise, falling[empty[-1] + 1] if len(empty) else np.inf))
