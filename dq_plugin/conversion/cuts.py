"""Cut a computed feature exactly where the original does. Cuts are often training values themselves."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dq_plugin.conversion.features import Curve, Feature, Slice, features_of, matrix
from dq_plugin.graph import Graph

_LAST_BITS = 1e-13
"""How far apart, relatively, two libraries' matrix products in doubles can be."""

_SIGN = np.uint64(1 << 63)


def float32_edge(threshold: ArrayLike) -> NDArray[np.float64]:
    """The largest double that is still at most `threshold` once it is rounded to float32."""
    exact = np.asarray(threshold, dtype=np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        below = exact.astype(np.float32)
        below = np.where(below > exact, np.nextafter(below, np.float32(-np.inf)), below)
        halfway = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
        edge = np.where(halfway.astype(np.float32) == below, halfway, np.nextafter(halfway, -np.inf))
    return np.where(np.isfinite(halfway), edge, exact)


def exact_cuts(g: Graph, feature: Feature, edges: NDArray[Any], *, ties_left: bool) -> tuple[Feature, Any]:
    """A feature and its edges, such that `x <= edge` holds for the same rows as in the original.

    Libraries' logarithms differ in the last bit, so a cut of a logarithm becomes a cut of its argument.
    Any other inexact feature counts as on an edge if it is next to it.
    """
    if not isinstance(feature, Slice) or feature.exact:
        return feature, edges
    if feature.curve is None:
        slack = _LAST_BITS * np.abs(edges[np.isfinite(edges)]).max(initial=0)
        return feature, edges + (slack if ties_left else -slack)
    source, curve = feature.curve
    (argument,) = features_of(g.unless_missing(matrix(g, [feature]), matrix(g, [source])))
    return argument, np.where(np.isposinf(edges), edges, _last_at_most(curve, edges))


def _last_at_most(curve: Curve, edges: NDArray[Any]) -> NDArray[np.float64]:
    """The largest double whose image is at most each edge, by halving the doubles in their order."""
    infinity = np.float64(np.inf).view(np.uint64)
    low, high = np.full(len(edges), _SIGN - infinity), np.full(len(edges), _SIGN + infinity)

    def double(rank: NDArray[np.uint64]) -> NDArray[np.float64]:
        return np.where(rank >= _SIGN, rank - _SIGN, _SIGN - rank + _SIGN).view(np.float64)

    with np.errstate(all="ignore"):
        while (high - low > 1).any():
            middle = low + (high - low) // 2
            is_above = curve(double(middle)) > edges
            low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
    return double(low)
