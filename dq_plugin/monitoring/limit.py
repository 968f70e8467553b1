"""The limit: the size of error that deserves an alert, from a series' own earlier errors.

For normal noise it is a fixed multiple of a high quantile, which a few incidents hardly move. A heavier tail
shows as a larger ratio of that quantile to a low one, and a lighter tail as a smaller one. The limit moves in
proportion to the ratio, but only towards a size a little beyond the largest errors.
"""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from dq_plugin.monitoring.calendars import Floats
from dq_plugin.monitoring.forecast import quantile

LOW_SHARE = 0.25
"""This share of errors is below the low quantile, which is that of calm times."""

HIGH_SHARE = 0.125
"""This share of errors is above the high quantile: more than incidents are likely to be."""

TOP_SHARE = 0.006
"""This share is left out of the largest errors, so that a long history's few worst days hide nothing."""

MARGIN = 3.0
"""For normal noise, the limit is so many standard deviations above the high quantile."""

HEADROOM = 0.3
"""Ordinary records exceed the one before by a little. An error this much beyond them is always news."""

CAUTION = 3.0
"""Quantiles of few errors are unsure. The limit is doubled at so many, and then narrows."""

ENOUGH = 16
"""So many errors have two above the high quantile. Fewer cannot show that a tail, or one side, is light."""


class Tail(NamedTuple):
    """The constants above, for errors of which each is the worst of a block."""

    shares: tuple[float, float, float]  # below the low quantile, the high quantile and the top
    multiple: float  # normal noise's limit, over its high quantile
    ratio: float  # normal noise's high quantile, over its low one
    headroom: float
    caution: float
    enough: int

    @classmethod
    def of(cls, block: int) -> "Tail":
        # The smallest single errors say nothing of the tail, while even a low peak does.
        shares = (LOW_SHARE if block > 1 else 0.5, 1 - HIGH_SHARE, 1 - TOP_SHARE)
        low, high = (NormalDist().inv_cdf((1 + share ** (1 / block)) / 2) for share in shares[:2])
        return cls(shares, 1 + MARGIN / high, high / low, 1 + HEADROOM, CAUTION, ENOUGH)


def limit(errors: Floats) -> Floats:
    """For each column of earlier errors, in which NaN is none. It is NaN for a column with no error."""
    tail, count = Tail.of(1), np.maximum((~np.isnan(errors)).sum(axis=0), 1)
    low, high, top = (quantile(abs(errors), share) for share in tail.shares)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(from_quantiles(low, high, top, count, tail))


def from_quantiles(low: Any, high: Any, top: Any, count: Any, tail: Tail) -> Any:
    """If most errors are 0 there is no ratio, and the largest errors decide."""
    normal = tail.multiple * high
    shaped = normal * (high / low) / tail.ratio
    least = np.maximum(np.fmin(normal, shaped), normal * (count < tail.enough))
    most = np.fmin(np.maximum(normal, shaped), tail.headroom * top)
    return np.maximum(least, most) * (1 + tail.caution / count)
