"""The columns that pass between a pipeline's steps.

They stay symbolic until a step needs numbers. So text can reach its encoder, and a one-hot column for each
of 50,000 categories costs one look-up, unless a tree asks for it.

Each knows the `dtype` that the original holds it in. Our graphs compute in doubles, and round to float32
where the original does, as a last bit can move a row into another bin.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto

from dq_plugin.db.errors import DataError
from dq_plugin.graph import Graph, Value
from dq_plugin.graph.nodes import reads

Curve = Callable[[NDArray[Any]], NDArray[Any]]


@dataclass(frozen=True)
class Raw:
    """A table's column, and the value that an imputer puts in place of its `marker`, by default NULL.

    `levels` are its pandas categories as the user gives them, for a booster that does not know them.
    `null` is how the original is given NULL: as NaN, or as None, which an imputer of NaN leaves alone.
    """

    name: str
    dtype: Any = np.float64
    fill: Any = None
    marker: Any = math.nan
    levels: Sequence[Any] | None = None
    null: float | None = math.nan


@dataclass(frozen=True)
class Slice:
    """One column of a computed matrix.

    Attributes:
        exact: Whether it equals the original's to the last bit.
        column: The input that it is a cast of, if any, for `dq_unseen`.
        curve: An exact feature, and the original's own rising function from that to this one.
        origin: The table's column that it is computed from, if that is only one.
        blend: Features and their weights, if it is their weighted sum and a constant.
    """

    source: Value
    position: int
    dtype: Any = np.float64
    exact: bool = True
    column: str | None = None
    curve: "tuple[Feature, Curve] | None" = None
    origin: str | None = None
    blend: "tuple[Features, NDArray[Any]] | None" = None


@dataclass(frozen=True)
class Indicator:
    """1 where `source`, a whole number below `slots`, equals `position`, and else 0.

    If it is `nullable`, the last slot gives NaN.
    """

    source: Value
    position: int
    slots: int
    dtype: Any = np.float64
    nullable: bool = False
    origin: str | None = None


Feature = Raw | Slice | Indicator | DataError
"""An error stands for a column that cannot be read. It is raised only if a step reads it."""

Features = Sequence[Feature]


class Sparse(list[Feature]):
    """Features that the original holds in a sparse matrix."""


def origin_of(feature: Feature | None) -> str | None:
    return feature.name if isinstance(feature, Raw) else getattr(feature, "origin", None)


def features_of(
    x: Value, dtype: Any = np.float64, *, exact: bool = True, source: Feature | None = None
) -> list[Feature]:
    """The columns of `x`, which may all be computed from one `source`."""
    return [Slice(x, position, dtype, exact, origin=origin_of(source)) for position in range(x.width)]


def mapped(x: Value, features: Features, dtype: Any) -> list[Slice]:
    """The columns of `x`, each of which is plain arithmetic on one of the features."""
    return [
        Slice(x, i, dtype, getattr(each, "exact", True), origin=origin_of(each))
        for i, each in enumerate(features)
    ]


def is_text(g: Graph, feature: Feature) -> bool:
    return isinstance(feature, Raw) and g.inputs[feature.name].is_text


def common_type(features: Features) -> Any:
    """The dtype of one array that holds them all."""
    return np.result_type(*{getattr(feature, "dtype", np.float64) for feature in features} or [np.float64])


def float_type(features: Features) -> Any:
    """The dtype in which scikit-learn computes on them."""
    return np.float32 if common_type(features) == np.float32 else np.float64


def stacked(features: Features) -> list[Feature]:
    """The features as the columns of one array."""
    dtype = common_type(features)
    return [each if isinstance(each, DataError) else replace(each, dtype=dtype) for each in features]


def rounded(x: Value, dtype: Any) -> Value:
    return x.graph.cast(x.graph.cast(x, TensorProto.FLOAT)) if dtype == np.float32 else x


def truncated(g: Graph, features: Features, *, single: bool = False) -> list[Feature]:
    """As a cast to an integer gives them. `single` says that the cast is from float32."""
    x = rounded(matrix(g, features), np.float32 if single else np.float64)
    return casts(g.where(x < 0, 0 - g.each("Floor", -x), g.each("Floor", x)), features, np.int64)


def casts(x: Value, features: Features, dtype: Any) -> list[Feature]:
    """The columns of `x`, each of which is a cast of one of the features."""
    names = [each.name if isinstance(each, Raw) else getattr(each, "column", None) for each in features]
    return [Slice(x, i, dtype, column=name) for i, name in enumerate(names)]


def matrix(g: Graph, features: Features) -> Value:
    """The features as numbers, in as few operations as their order allows."""
    parts = []
    for _, group in itertools.groupby(features, lambda x: (type(x), getattr(x, "source", None))):
        run: list[Any] = list(group)
        first = run[0]
        if isinstance(first, DataError):
            raise first
        if isinstance(first, Raw):
            parts.append(_raw_matrix(g, run))
        elif isinstance(first, Slice):
            parts.append(first.source[[feature.position for feature in run]])
        else:
            hot = g.cast(g.equal(first.source, [feature.position for feature in run]))
            parts.append(g.where(first.source < first.slots - 1, hot, np.nan) if first.nullable else hot)
    return g.concat(parts)


def affine(g: Graph, features: Features, weights: ArrayLike, bias: ArrayLike) -> Value:
    """`features @ weights + bias`. The indicators of one category become a look-up of their weights."""
    rows = np.asarray(weights, dtype=np.float64).reshape(len(features), -1)
    dense = [i for i, feature in enumerate(features) if not isinstance(feature, Indicator)]
    tables: dict[Value, Any] = {}
    for feature, row in zip(features, rows, strict=True):
        if isinstance(feature, Indicator):
            if feature.source not in tables:
                tables[feature.source] = np.zeros((feature.slots, len(row)))
                tables[feature.source][-1] = np.nan if feature.nullable else 0
            tables[feature.source][feature.position] += row
    terms = [matrix(g, [features[i] for i in dense]) @ rows[dense]] if dense else []
    terms += [g.take(table, source) for source, table in tables.items()]
    return g.total(terms) + bias


def categorise(g: Graph, feature: Feature, levels: Sequence[Any], *, knows_null: bool = True) -> Value:
    """The feature's position among `n` levels; `n` if it is missing, and `n + 1` if unseen."""
    n = len(levels)
    if not isinstance(feature, Raw):
        position = g.lookup(matrix(g, [feature]), [*levels, np.nan])
        if isinstance(feature, Slice) and feature.column:
            g.unseen[feature.column] = position > n
        return position
    position = g.category(feature.name, _keys(g, feature, levels))
    if not knows_null:
        g.unseen[feature.name] = position >= n
    if feature.fill is not None:
        filled = list(levels).index(feature.fill) if feature.fill in levels else n + pd.notna(feature.fill)
        is_marked = marked(g, replace(feature, fill=None), feature.marker)
        g.unseen[feature.name] &= ~is_marked
        return g.where(is_marked, filled, position)
    return position


def marked(g: Graph, feature: Feature, marker: Any) -> Value:
    """Whether the feature holds an imputer's marker of a missing value."""
    if isinstance(feature, Raw) and is_text(g, feature):
        x = g.inputs[feature.name]
        found = g.is_missing(x) if pd.isna(marker) else g.lookup(x, [str(marker)]) < 1
        # An earlier imputer has filled its own marker in.
        return found if feature.fill is None else found & ~marked(g, Raw(feature.name), feature.marker)
    x = matrix(g, [feature])
    return g.is_missing(x) if pd.isna(marker) else g.equal(x, np.nan if isinstance(marker, str) else marker)


def _keys(g: Graph, feature: Raw, levels: Sequence[Any]) -> Sequence[Any]:
    """The levels as the graph sees the column: as text, for whole numbers that a double would merge."""
    (column,) = (each for each in g.columns if each.name == feature.name)
    if levels and (column.feed == "text") != isinstance(levels[0], str):
        held = "numbers" if column.is_text else "text"
        raise DataError(f'Column "{column.name}" held {held} when the model was fitted. Cast it in a view.')
    is_long = any(isinstance(level, int) and abs(level) >= 2**53 for level in levels)
    if is_long and column.feed == "number" and column.type not in ("FLOAT", "DOUBLE"):
        if column.name in reads(*g.nodes):
            raise _read_twice(column.name)
        g.redeclare(replace(column, feed="digits"))
    return [str(level) for level in levels] if is_text(g, feature) else levels


def _raw_matrix(g: Graph, features: Sequence[Raw]) -> Value:
    for column in g.columns:
        if column.is_text and any(feature.name == column.name for feature in features):
            if column.feed == "digits":
                raise _read_twice(column.name)
            raise DataError(
                f'Column "{column.name}" is text, but the model reads it as a number. Cast it in a view.'
            )
    x = g.concat([g.inputs[feature.name] for feature in features])
    if all(feature.fill is None for feature in features):
        return x
    fills = [np.nan if feature.fill is None else feature.fill for feature in features]
    markers = np.array([np.nan if isinstance(each.marker, str) else each.marker for each in features], float)
    is_null = pd.isna([feature.marker for feature in features])
    x = x if np.isnan(markers).all() else g.where(g.equal(x, markers), fills, x)
    return g.fill(x, np.where(is_null, fills, np.nan)) if is_null.any() else x


def _read_twice(name: str) -> DataError:
    return DataError(
        f'The model reads "{name}" both as a number and as codes above 2^53, which a double cannot tell '
        "apart. Give each use a column of its own in a view, and fit the model on the view."
    )
