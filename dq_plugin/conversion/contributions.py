"""What each of the table's columns adds to a sum of trees or of linear terms.

Contributions are a matrix with a column for each input of the graph and, within that, for each target.
They are written only on request, as the plugin's own methods convert estimators too.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dq_plugin.conversion.features import Feature, Features, Slice, affine, origin_of
from dq_plugin.graph import Graph, Tree, Value

Centre = Callable[[Value], Value]
"""Subtracts each column's mean over the table's rows."""

Explain = Callable[[Centre], Value]


class NoContributions(Exception):
    """The message completes "the model gives no reasons, as ..."."""


def unexplained(centre: Centre) -> Value:
    raise NoContributions("it is neither a linear model nor a sum of trees with their counts of rows")


@dataclass(frozen=True)
class Additive:
    """A value, and the way to share it out among the columns."""

    value: Value
    explain: Explain

    def __add__(self, start: ArrayLike) -> "Additive":
        return Additive(self.value + start, self.explain)

    def __mul__(self, factor: float) -> "Additive":
        return Additive(self.value * factor, lambda centre: self.explain(centre) * factor)

    def __truediv__(self, count: float) -> "Additive":
        return Additive(self.value / count, lambda centre: self.explain(centre) / count)


def linear(g: Graph, features: Features, weights: ArrayLike, bias: ArrayLike) -> Additive:
    """`features @ weights + bias`. A column contributes its terms, less their mean."""
    value = affine(g, features, weights, bias)

    def explain(centre: Centre) -> Value:
        terms: dict[str, list[tuple[Feature, NDArray[np.float64]]]] = defaultdict(list)
        pending = list(zip(features, np.reshape(weights, (len(features), -1)), strict=True))
        for feature, row in pending:
            if isinstance(feature, Slice) and feature.blend:
                pending += [(part, weight * row) for part, weight in zip(*feature.blend, strict=True)]
            elif row.any():
                terms[_column(feature)].append((feature, row))
        sums = {name: affine(g, [x for x, _ in own], [w for _, w in own], 0) for name, own in terms.items()}
        return g.unless_missing(g.sum(value), centre(g.concat([sums.get(x) or value * 0 for x in g.inputs])))

    return Additive(value, explain)


def shapley(
    x: Value,
    sums: Value,
    trees: Sequence[Tree],
    features: Features,
    players: NDArray[np.int64],
    read: set[int],
) -> Value:
    """The SHAP values of the trees that give `sums` from `x`, added up by the table's columns.

    `players` has the feature behind each column of `x`, and `read` the features that a split reads.
    """
    places = {name: place for place, name in enumerate(x.graph.inputs)}
    outputs = np.array([places[_column(features[i])] if i in read else 0 for i in players])
    shares = np.concatenate([tree.shares() for tree in trees])
    return x.graph.tree_shap(x, sums, shares, players, outputs, len(places))


def _column(feature: Feature) -> str:
    if (name := origin_of(feature)) is None:
        raise NoContributions("a step before the model mixes several columns in one feature")
    return name
