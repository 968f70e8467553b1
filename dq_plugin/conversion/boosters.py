"""A LightGBM or XGBoost model in terms of neither library, and its place in a graph."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dq_plugin.conversion.contributions import linear
from dq_plugin.conversion.features import (
    Feature,
    Features,
    Raw,
    Sparse,
    categorise,
    mapped,
    matrix,
    rounded,
    truncated,
)
from dq_plugin.conversion.prediction import Prediction, of_margins, of_probabilities
from dq_plugin.conversion.trees import CodedTree, sum_coded_trees
from dq_plugin.db.errors import DataError
from dq_plugin.graph import Graph, Value

Levels = Mapping[int, Sequence[Any]]
"""The categories, in the order of their codes, of each feature that was a pandas categorical."""


@dataclass(frozen=True, kw_only=True)
class Booster:
    """Trees, or the `weights` of a linear booster, that add up to a margin for each class.

    Attributes:
        names: Those of its `width` features, or none if it was fitted on an array.
        start: The margins before the first tree.
        link: From the margins to the prediction.
        classes: Empty for a regressor.
        levels: Finds the categories, which may take a look at the features that it is given.
        blanks: For some features, the closed ranges of values that count as missing.
        notes: What a user should know of how it is read.
    """

    library: str
    names: Sequence[str]
    width: int
    trees: Sequence[CodedTree] = ()
    weights: NDArray[np.float64] | None = None
    start: NDArray[np.float64]
    link: Callable[[Value], Value]
    classes: Sequence[Any] = ()
    levels: Callable[[Graph, Features], Levels]
    blanks: Mapping[int, Sequence[tuple[float, float]]] = field(default_factory=dict)
    notes: Sequence[str] = ()

    def with_marker(self, marker: float) -> "Booster":
        """The same, with one more value that stands for a missing one in every feature."""
        ranges = {i: [*self.blanks.get(i, ()), (marker, marker)] for i in range(self.width)}
        return replace(self, blanks=ranges)


def identity(margins: Value) -> Value:
    return margins


def logistic(margins: Value) -> Value:
    """Of one margin, or the softmax of several."""
    return margins.graph.sigmoid(margins) if margins.width == 1 else margins.graph.softmax(margins)


def boost(model: Booster, g: Graph, features: Features) -> Prediction:
    for unreadable in (each for each in features if isinstance(each, DataError)):
        raise unreadable
    # XGBoost computes in float32, and takes the gaps in a sparse matrix for missing values.
    is_single = model.library == "xgboost"
    g.original.is_single |= is_single
    model = model.with_marker(0.0) if is_single and isinstance(features, Sparse) else model

    def number(feature: Feature) -> Value:
        return rounded(matrix(g, [feature]), np.float32 if is_single else np.float64)

    def code(feature: Feature) -> Value:
        return g.each("Floor", number(feature)) + 0 if is_single else matrix(g, truncated(g, [feature]))

    features = list(features)
    for i, levels in model.levels(g, features).items():
        features[i] = _codes(g, features[i], levels)
    read = {i for tree in model.trees for i in tree.feature[tree.left >= 0]} or range(model.width)
    for i in sorted(model.blanks.keys() & read):
        x = number(features[i])
        for low, high in model.blanks[i]:
            x = g.where((x >= low) & (x <= high), np.nan, x)
        (features[i],) = mapped(x, [features[i]], np.float64)
    if model.weights is None:
        raw = sum_coded_trees(g, features, model.trees, len(model.start), code) + model.start
    else:
        filled = mapped(g.fill(matrix(g, features), 0), features, np.float64)
        raw = linear(g, filled, model.weights, model.start)
    if not len(model.classes):
        prediction = Prediction("regressor", model.link(raw.value))
    elif model.link is logistic and raw.value.width != 2:
        prediction = of_margins(g, raw.value, model.classes)
    else:
        prediction = replace(of_probabilities(model.link(raw.value), model.classes), margins=raw.value)
    return replace(prediction, explain=raw.explain)


def unknown_levels(feature: Feature, why: str) -> DataError:
    name = feature.name if isinstance(feature, Raw) else "COLUMN"
    return DataError(
        f'{why}\nGive the categories that it was fitted on, in their order: categories={{"{name}": [...]}}'
    )


def _codes(g: Graph, feature: Feature, levels: Sequence[Any]) -> Feature:
    """A category's code, as pandas gives it. An unseen one is missing."""
    if isinstance(feature, Raw):
        g.original.categories[feature.name] = levels
    codes = g.take([*range(len(levels)), np.nan, np.nan], categorise(g, feature, levels))
    return mapped(codes, [feature], np.float64)[0]
