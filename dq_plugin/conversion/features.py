"""The columns that pass between a pipeline's steps.

They stay symbolic until a step needs numbers. So text can reach its encoder, and a one-hot column for each
of 50,000 categories costs one look-up, unless a tree asks for it.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dq_plugin.db.errors import DataError
from dq_plugin.graph import Graph, Value


@dataclass(frozen=True)
class Raw:
    """A table's column, and the category that an imputer puts in place of NULL."""

    name: str
    fill: Any = None


@dataclass(frozen=True)
class Slice:
    """One column of a computed matrix."""

    source: Value
    position: int


@dataclass(frozen=True)
class Indicator:
    """1 where `source`, a whole number below `slots`, equals `position`, and else 0."""

    source: Value
    position: int
    slots: int


Feature = Raw | Slice | Indicator | DataError
"""An error stands for a column that cannot be read. It is raised only if a step reads it."""


def features_of(x: Value) -> list[Feature]:
    return [Slice(x, position) for position in range(x.width)]


def is_text(g: Graph, feature: Feature) -> bool:
    return isinstance(feature, Raw) and g.inputs[feature.name].is_text


def matrix(g: Graph, features: Sequence[Feature]) -> Value:
    """The features as numbers, in as few operations as their order allows."""
    parts = []
    for _, group in itertools.groupby(features, lambda x: (type(x), getattr(x, "source", None))):
        run: list[Any] = list(group)
        if isinstance(run[0], DataError):
            raise run[0]
        if isinstance(run[0], Raw):
            parts.append(_raw_matrix(g, run))
        elif isinstance(run[0], Slice):
            parts.append(run[0].source[[feature.position for feature in run]])
        else:
            parts.append(g.cast(g.equal(run[0].source, [feature.position for feature in run])))
    return g.concat(parts)


def affine(g: Graph, features: Sequence[Feature], weights: ArrayLike, bias: ArrayLike) -> Value:
    """`features @ weights + bias`. The indicators of one category become a look-up of their weights."""
    rows = np.asarray(weights, dtype=np.float64).reshape(len(features), -1)
    dense = [i for i, feature in enumerate(features) if not isinstance(feature, Indicator)]
    tables: dict[Value, Any] = {}
    for feature, row in zip(features, rows, strict=True):
        if isinstance(feature, Indicator):
            if feature.source not in tables:
                tables[feature.source] = np.zeros((feature.slots, len(row)))
            tables[feature.source][feature.position] += row
    terms = [matrix(g, [features[i] for i in dense]) @ rows[dense]] if dense else []
    terms += [g.take(table, source) for source, table in tables.items()]
    return sum(terms[1:], terms[0]) + bias


def categorise(g: Graph, feature: Feature, levels: Sequence[Any]) -> Value:
    """The feature's position among `n` levels; `n` if it is missing, and `n + 1` if unseen."""
    if isinstance(feature, Raw) and levels and is_text(g, feature) != isinstance(levels[0], str):
        held = "numbers" if is_text(g, feature) else "text"
        raise DataError(f'Column "{feature.name}" held {held} when the model was fitted. Cast it in a view.')
    if not isinstance(feature, Raw):
        return g.lookup(matrix(g, [feature]), [*levels, np.nan])
    position = g.category(feature.name, levels)
    if feature.fill is None:
        return position
    filled = list(levels).index(feature.fill) if feature.fill in levels else len(levels) + 1
    return g.where(g.equal(position, len(levels)), filled, position)


def _raw_matrix(g: Graph, features: Sequence[Raw]) -> Value:
    for feature in features:
        if is_text(g, feature):
            raise DataError(
                f'Column "{feature.name}" is text, but the model reads it as a number. Cast it in a view.'
            )
    x = g.concat([g.inputs[feature.name] for feature in features])
    fills = [np.nan if feature.fill is None else feature.fill for feature in features]
    return x if np.isnan(fills).all() else g.fill(x, fills)
