"""scikit-learn's transformers, from features to features."""

import copy
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial, singledispatch
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from sklearn import preprocessing
from sklearn.base import OneToOneFeatureMixin
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils._set_output import _get_output_config

from dq_plugin.conversion import spellings, via_skl2onnx
from dq_plugin.conversion.cuts import exact_cuts, float32_edge
from dq_plugin.conversion.features import (
    Curve,
    Feature,
    Features,
    Indicator,
    Raw,
    Slice,
    Sparse,
    affine,
    categorise,
    common_type,
    features_of,
    float_type,
    mapped,
    marked,
    matrix,
    origin_of,
    rounded,
    stacked,
)
from dq_plugin.conversion.subclasses import require_inherited
from dq_plugin.db.errors import DataError, ModelError
from dq_plugin.graph import Graph, Value

_NEAR_ZERO = 1e-5
"""Below this, two terms of a series are closer to log1p and expm1 than their plain formulas are."""

_FUNCTIONS: dict[Any, Callable[[Value], Value]] = {
    np.log: Graph.log,
    np.log2: lambda x: Graph.log(x) / np.log(2),
    np.log10: lambda x: Graph.log(x) / np.log(10),
    np.log1p: lambda x: x.graph.where(abs(x) < _NEAR_ZERO, x - x * x / 2, Graph.log(x + 1)),
    np.exp: Graph.exp,
    np.expm1: lambda x: x.graph.where(abs(x) < _NEAR_ZERO, x + x * x / 2, Graph.exp(x) - 1),
    np.sqrt: Graph.sqrt,
    np.abs: abs,
}

_UFUNCS: dict[str, Any] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Max": np.maximum,
    "Min": np.minimum,
}


def transform(step: Any, g: Graph, features: Features) -> Features:
    if step is None or isinstance(step, str):
        return [] if step == "drop" else features
    require_inherited(step)
    result = _transform(step, g, features)
    return Sparse(result) if _gives_sparse(step, isinstance(features, Sparse)) else result


def _gives_sparse(step: Any, takes_sparse: bool) -> bool:
    if isinstance(step, ColumnTransformer):
        return bool(step.sparse_output_)
    if isinstance(step, preprocessing.OneHotEncoder):
        return bool(step.sparse_output)
    if isinstance(step, preprocessing.KBinsDiscretizer):
        return bool(step.encode == "onehot")
    return takes_sparse and isinstance(step, OneToOneFeatureMixin | SelectorMixin | SimpleImputer)


def untransform(step: Any, x: Value) -> Value:
    """A transformer's `inverse_transform`, as a regressor's target needs it."""
    require_inherited(step)
    if isinstance(step, preprocessing.FunctionTransformer):
        return x if step.inverse_func is None else _known(step.inverse_func)(x)
    if isinstance(
        step, preprocessing.StandardScaler | preprocessing.RobustScaler | preprocessing.MinMaxScaler
    ):
        zero, one = step.inverse_transform([[0.0], [1.0]])
        return x * float((one - zero)[0]) + float(zero[0])
    raise ModelError(
        f"The inverse of {type(step).__name__} has no ONNX form. Register the regressor within, and "
        "transform its score in a view."
    )


@singledispatch
def _transform(step: Any, g: Graph, features: Features) -> Features:
    dtype = float_type(features)
    x = via_skl2onnx.convert(g, step, features, "transform")
    x = rounded(x, dtype)
    if isinstance(step, preprocessing.PowerTransformer | preprocessing.QuantileTransformer):
        return [replace(each, exact=False) for each in mapped(x, features, dtype)]
    return features_of(x, dtype, exact=False)


@_transform.register(FrozenEstimator)
def _frozen(step: Any, g: Graph, features: Features) -> Features:
    return transform(step.estimator, g, features)


@_transform.register(Pipeline)
def _pipeline(pipeline: Any, g: Graph, features: Features) -> Features:
    for _, step in pipeline.steps:
        features = transform(step, g, features)
    return features


@_transform.register(ColumnTransformer)
def _by_column(step: Any, g: Graph, features: Features) -> Features:
    places = step._transformer_to_input_indices
    members = [(name, member, [features[i] for i in places[name]]) for name, member, _ in step.transformers_]
    return _side_by_side(step, g, members)


@_transform.register(FeatureUnion)
def _union(step: Any, g: Graph, features: Features) -> Features:
    return _side_by_side(step, g, [(name, member, features) for name, member in step.transformer_list])


def _side_by_side(step: Any, g: Graph, members: Iterable[tuple[str, Any, Features]]) -> Features:
    """What each named member makes of its features, times its weight."""
    result: list[Feature] = []
    is_sparse = False
    for name, member, features in members:
        part = transform(member, g, features) if features else []
        is_sparse |= isinstance(part, Sparse) and isinstance(step, FeatureUnion)
        if part and (weight := (step.transformer_weights or {}).get(name)) is not None:
            part = _arithmetic(g, part, ("Mul", float_type(part)(weight)))
        result += part
    return Sparse(stacked(result)) if is_sparse else _as_output(step, result)


def _as_output(step: Any, features: Features) -> Features:
    """A DataFrame keeps each column's type, and an array has one for all."""
    return stacked(features) if _get_output_config("transform", step)["dense"] == "default" else features


@_transform.register(SelectorMixin)
def _select(step: Any, g: Graph, features: Features) -> Features:
    features = _as_output(step, features)
    return [features[i] for i in step.get_support(indices=True)]


@_transform.register(preprocessing.FunctionTransformer)
def _function(step: Any, g: Graph, features: Features) -> Features:
    if step.func is None:
        return features
    result: list[Feature] = []
    for feature in stacked(features) if step.validate else features:
        # numpy gives the logarithm of a small integer in float32.
        dtype = np.result_type(common_type([feature]), np.float32)
        x = _known(step.func)(matrix(g, [feature]))
        if step.func is np.abs:
            result += mapped(x, [feature], common_type([feature]))
        else:
            result.append(_along(mapped(rounded(x, dtype), [feature], dtype)[0], feature, step.func))
    return result


def _along(result: Slice, feature: Feature, rising: Curve) -> Slice:
    """An inexact result, which the original computes from the feature by this function."""
    source, earlier = getattr(feature, "curve", None) or (feature, np.asarray)
    curve = (source, lambda x: rising(earlier(x).astype(result.dtype)))
    return replace(result, exact=False, curve=curve if getattr(source, "exact", True) else None)


def _known(function: Any) -> Callable[[Value], Value]:
    if function not in _FUNCTIONS:
        raise ModelError(
            f"A FunctionTransformer of {getattr(function, '__name__', function)} has no ONNX form. "
            "Compute that column in a view, and fit the model on the view."
        )
    return _FUNCTIONS[function]


@_transform.register(PCA)
def _project(step: Any, g: Graph, features: Features) -> Features:
    weights, dtype = step.components_.T.astype(np.float64), np.result_type(float_type(features), step.mean_)
    if step.whiten:
        weights = weights / np.maximum(np.sqrt(step.explained_variance_), np.finfo(step.mean_.dtype).eps)
    x = affine(g, features, weights, -step.mean_ @ weights)
    return [Slice(x, i, dtype, exact=False, blend=(features, weights[:, i])) for i in range(x.width)]


@_transform.register(SimpleImputer)
def _impute(step: Any, g: Graph, features: Features) -> Features:
    keeps_type = step.strategy in ("most_frequent", "constant")
    dtype = common_type(features) if keeps_type else float_type(features)
    # It drops a column whose statistic is NaN. None is a value to it, and can be the most frequent one.
    kept = np.flatnonzero(step.statistics_ == step.statistics_).tolist()
    marker = np.nan if pd.isna(step.missing_values) else step.missing_values
    fills = step.statistics_[kept].astype(step._fill_dtype)
    if dtype == np.float32:
        marker, fills = np.float32(marker), fills.astype(np.float32)
    spellings.note_imputer(g, step, features)
    result: list[Feature] = []
    for feature, statistic in zip((features[i] for i in kept), fills.tolist(), strict=True):
        fill = np.nan if statistic is None else statistic
        if spellings.escapes(feature, step):
            result.append(feature)
        elif isinstance(feature, Raw) and feature.fill is None:
            result.append(replace(feature, dtype=dtype, fill=fill, marker=marker))
        else:
            filled = g.where(marked(g, feature, marker), fill, matrix(g, [feature]))
            result += mapped(filled, [feature], dtype)
    for i in step.indicator_.features_ if step.add_indicator else ():
        result += features_of(g.cast(marked(g, features[i], marker)), dtype, source=features[i])
    return result


# The scalers do scikit-learn's own operations in its order: a last bit could move a row across a split.


@_transform.register(preprocessing.StandardScaler)
def _standardise(step: Any, g: Graph, features: Features) -> Features:
    dtype = float_type(features)
    mean = step.mean_.astype(dtype) if step.with_mean else None
    scale = step.scale_.astype(dtype) if step.with_std else None
    return _arithmetic(g, features, ("Sub", mean), ("Div", scale))


@_transform.register(preprocessing.RobustScaler)
def _scale_robustly(step: Any, g: Graph, features: Features) -> Features:
    return _arithmetic(g, features, ("Sub", step.center_), ("Div", step.scale_))


@_transform.register(preprocessing.MaxAbsScaler)
def _scale_by_largest(step: Any, g: Graph, features: Features) -> Features:
    low, high = (-1, 1) if step.clip else (None, None)
    return _arithmetic(g, features, ("Div", step.scale_), ("Max", low), ("Min", high))


@_transform.register(preprocessing.MinMaxScaler)
def _scale_to_range(step: Any, g: Graph, features: Features) -> Features:
    low, high = step.feature_range if step.clip else (None, None)
    return _arithmetic(g, features, ("Mul", step.scale_), ("Add", step.min_), ("Max", low), ("Min", high))


def _arithmetic(g: Graph, features: Features, *operations: tuple[str, Any]) -> Features:
    """Apply each operator whose operand is not None, and round as the features' type does."""
    x, dtype = matrix(g, features), float_type(features)
    steps = [(name, np.broadcast_to(operand, x.width)) for name, operand in operations if operand is not None]
    for operator, operands in steps:
        x = rounded(g.each(operator, x, operands), dtype)

    def rising(i: int, values: Any) -> Any:
        for operator, operands in steps:
            values = _UFUNCS[operator](values, operands[i]).astype(dtype)
        return values

    rises = all((operands > 0).all() for operator, operands in steps if operator == "Mul")
    return [
        _along(result, feature, partial(rising, i)) if rises and getattr(feature, "curve", None) else result
        for i, (result, feature) in enumerate(zip(mapped(x, features, dtype), features, strict=True))
    ]


@_transform.register(preprocessing.Binarizer)
def _binarise(step: Any, g: Graph, features: Features) -> Features:
    x, dtype = matrix(g, features), float_type(features)
    ones = g.unless_missing(x, g.cast(x > dtype(step.threshold)))
    return [replace(each, exact=True) for each in mapped(ones, features, dtype)]


@_transform.register(preprocessing.KBinsDiscretizer)
def _discretise(step: Any, g: Graph, features: Features) -> Features:
    result: list[Feature] = []
    dtype = step.dtype or float_type(features)
    for feature, edges, bins in zip(features, step.bin_edges_, step.n_bins_, strict=True):
        below = np.nextafter(edges[1:-1].astype(np.float64), -np.inf)
        below = float32_edge(below) if step.dtype == np.float32 else below
        cut, below = exact_cuts(g, feature, below, ties_left=False)
        position = g.bin(matrix(g, [cut]), np.nextafter(below, np.inf))
        if step.encode == "ordinal":
            result += features_of(g.take([*range(bins), np.nan], position), dtype, source=feature)
        else:
            result += [
                Indicator(position, i, bins + 1, dtype, nullable=True, origin=origin_of(feature))
                for i in range(bins)
            ]
    return result


@_transform.register(preprocessing.OneHotEncoder)
def _one_hot(step: Any, g: Graph, features: Features) -> Features:
    probe = copy.deepcopy(step).set_params(sparse_output=True)
    probe.handle_unknown = "ignore" if step.handle_unknown == "error" else step.handle_unknown
    result: list[Feature] = []
    for column, width in enumerate(step._n_features_outs):
        position, encoded = _probe(probe, g, features, column)
        rows, hot = encoded[:, len(result) : len(result) + width].nonzero()
        slots = np.full(encoded.shape[0], width)
        slots[rows] = hot
        slot = g.take(slots, position)
        result += [
            Indicator(slot, i, width + 1, step.dtype, origin=origin_of(features[column]))
            for i in range(width)
        ]
    return result


@_transform.register(preprocessing.OrdinalEncoder | preprocessing.TargetEncoder)
def _encode(step: Any, g: Graph, features: Features) -> Features:
    probe, dtype = copy.deepcopy(step), getattr(step, "dtype", np.float64)
    if getattr(step, "handle_unknown", None) == "error":
        probe.set_params(handle_unknown="use_encoded_value", unknown_value=np.nan, dtype=np.float64)
    result: list[Feature] = []
    for column in range(len(features)):
        position, encoded = _probe(probe, g, features, column)
        codes = g.take(np.split(encoded, len(features), axis=1)[column], position)
        result += features_of(codes, dtype, source=features[column])
    return result


def _probe(encoder: Any, g: Graph, features: Features, column: int) -> tuple[Value, Any]:
    """A feature's position among the levels, a missing value and an unseen one, and the encoding of each.

    Asking the encoder itself gets its rules for dropped, infrequent and unknown categories right.
    """
    known = encoder.categories_[column]
    _require_plain(known, features[column])
    spellings.note_encoder(g, known, features[column])
    levels = known[~pd.isna(known)].tolist()
    missing = next((level for level in known if pd.isna(level)), np.nan)
    is_text = bool(levels) and isinstance(levels[0], str)
    unseen = max(levels) + "?" if is_text else 2 * max(map(abs, levels), default=0) + 1
    if known.dtype.kind in "iu":
        # As Python's own integers, which no missing value turns into doubles.
        encoder.categories_[column] = known = known.astype(object)
    values = pd.Series([*levels, missing, unseen], dtype=object if known.dtype.kind in "OU" else float)
    others = (pd.Series(np.repeat(each[:1], len(values)), dtype=each.dtype) for each in encoder.categories_)
    frame = pd.DataFrame(dict(enumerate(others)) | {column: values})
    frame.columns = getattr(encoder, "feature_names_in_", frame.columns)
    with warnings.catch_warnings(action="ignore"):
        encoded = encoder.set_output(transform="default").transform(frame)
    return categorise(g, features[column], levels, knows_null=len(levels) < len(known)), encoded


def _require_plain(categories: Any, feature: Feature) -> None:
    """A graph looks up only text and numbers, and not such objects as dates."""
    if isinstance(feature, DataError):
        raise feature
    for level in categories[~pd.isna(categories)]:
        if not isinstance(level, str | Number | np.bool_):
            raise ModelError(
                f'The categories of "{origin_of(feature)}" are of type {type(level).__name__}. '
                "Cast the column to text in a view, and fit the model on the view."
            )
