"""scikit-learn's transformers, from features to features."""

import copy
import warnings
from collections.abc import Sequence
from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from dq_plugin.conversion import via_skl2onnx
from dq_plugin.conversion.features import Feature, Indicator, Raw, categorise, features_of, is_text, matrix
from dq_plugin.db.errors import ModelError
from dq_plugin.graph import Graph, Value

Features = Sequence[Feature]


@singledispatch
def transform(step: Any, g: Graph, features: Features) -> Features:
    if step is None or isinstance(step, str):
        return [] if step == "drop" else features
    return features_of(via_skl2onnx.convert(g, step, features, "transform"))


@transform.register(Pipeline)
def _pipeline(pipeline: Any, g: Graph, features: Features) -> Features:
    for _, step in pipeline.steps:
        features = transform(step, g, features)
    return features


@transform.register(ColumnTransformer)
def _by_column(step: Any, g: Graph, features: Features) -> Features:
    result: list[Feature] = []
    for name, member, _ in step.transformers_:
        if chosen := [features[i] for i in step._transformer_to_input_indices[name]]:
            result += _weighted(step, name, g, transform(member, g, chosen))
    return result


@transform.register(FeatureUnion)
def _union(step: Any, g: Graph, features: Features) -> Features:
    return [
        x
        for name, member in step.transformer_list
        for x in _weighted(step, name, g, transform(member, g, features))
    ]


def _weighted(step: Any, name: str, g: Graph, features: Features) -> Features:
    weight = (step.transformer_weights or {}).get(name)
    return features if weight is None or not features else features_of(matrix(g, features) * weight)


@transform.register(SelectorMixin)
def _select(step: Any, g: Graph, features: Features) -> Features:
    return [features[i] for i in step.get_support(indices=True)]


@transform.register(preprocessing.FunctionTransformer)
def _function(step: Any, g: Graph, features: Features) -> Features:
    known: dict[Any, Any] = {
        np.log: g.log,
        np.log1p: lambda x: g.log(x + 1),
        np.exp: g.exp,
        np.sqrt: g.sqrt,
        np.abs: abs,
    }
    if step.func is None:
        return features
    if step.func not in known:
        raise ModelError(
            f"A FunctionTransformer of {getattr(step.func, '__name__', step.func)} has no ONNX form. "
            "Compute that column in a view, and fit the model on the view."
        )
    return features_of(known[step.func](matrix(g, features)))


@transform.register(SimpleImputer)
def _impute(step: Any, g: Graph, features: Features) -> Features:
    marker = step.missing_values
    kept = np.flatnonzero(~pd.isna(step.statistics_)).tolist()
    fills = step.statistics_[kept]
    names = [feature.name for feature in features if isinstance(feature, Raw) and feature.fill is None]
    if pd.isna(marker) and len(names) == len(features):
        result: list[Feature] = [Raw(names[i], fill) for i, fill in zip(kept, fills, strict=True)]
    else:
        x = matrix(g, [features[i] for i in kept])
        result = features_of(g.where(_marked(g, x, marker), fills, x))
    for i in step.indicator_.features_ if step.add_indicator else ():
        feature = features[i]
        x = (
            g.inputs[feature.name]
            if isinstance(feature, Raw) and is_text(g, feature)
            else matrix(g, [feature])
        )
        result += features_of(g.cast(_marked(g, x, marker)))
    return result


def _marked(g: Graph, x: Value, marker: Any) -> Value:
    return g.is_missing(x) if pd.isna(marker) else g.equal(x, marker)


# The scalers do scikit-learn's own operations in its order: a last bit could move a row across a split.


@transform.register(preprocessing.StandardScaler)
def _standardise(step: Any, g: Graph, features: Features) -> Features:
    return _shift_and_scale(g, features, step.mean_ if step.with_mean else None, step.scale_)


@transform.register(preprocessing.RobustScaler)
def _scale_robustly(step: Any, g: Graph, features: Features) -> Features:
    return _shift_and_scale(g, features, step.center_, step.scale_)


@transform.register(preprocessing.MaxAbsScaler)
def _scale_by_largest(step: Any, g: Graph, features: Features) -> Features:
    scaled = _shift_and_scale(g, features, None, step.scale_)
    return features_of(g.clip(matrix(g, scaled), -1, 1)) if step.clip else scaled


@transform.register(preprocessing.MinMaxScaler)
def _scale_to_range(step: Any, g: Graph, features: Features) -> Features:
    x = matrix(g, features) * step.scale_ + step.min_
    return features_of(g.clip(x, *step.feature_range) if step.clip else x)


def _shift_and_scale(g: Graph, features: Features, centre: Any, scale: Any) -> Features:
    x = matrix(g, features)
    x = x if centre is None else x - centre
    return features_of(x if scale is None else x / scale)


@transform.register(preprocessing.KBinsDiscretizer)
def _discretise(step: Any, g: Graph, features: Features) -> Features:
    result: list[Feature] = []
    for feature, edges, bins in zip(features, step.bin_edges_, step.n_bins_, strict=True):
        position = g.bin(matrix(g, [feature]), edges[1:-1])
        if step.encode == "ordinal":
            result += features_of(g.take([*range(bins), np.nan], position))
        else:
            result += [Indicator(position, i, bins + 1) for i in range(bins)]
    return result


@transform.register(preprocessing.OneHotEncoder)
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
        result += [Indicator(slot, i, width + 1) for i in range(width)]
    return result


@transform.register(preprocessing.OrdinalEncoder)
@transform.register(preprocessing.TargetEncoder)
def _encode(step: Any, g: Graph, features: Features) -> Features:
    probe = copy.deepcopy(step)
    if getattr(step, "handle_unknown", None) == "error":
        probe.set_params(handle_unknown="use_encoded_value", unknown_value=np.nan, dtype=np.float64)
    result: list[Feature] = []
    for column in range(len(features)):
        position, encoded = _probe(probe, g, features, column)
        result += features_of(g.take(np.split(encoded, len(features), axis=1)[column], position))
    return result


def _probe(encoder: Any, g: Graph, features: Features, column: int) -> tuple[Value, Any]:
    """A feature's position among the levels, a missing value and an unseen one, and the encoding of each.

    Asking the encoder itself gets its rules for dropped, infrequent and unknown categories right.
    """
    known = encoder.categories_[column]
    levels = known[~pd.isna(known)].tolist()
    missing = next((level for level in known if pd.isna(level)), np.nan)
    unseen = (
        max(levels) + "?" if levels and isinstance(levels[0], str) else 2 * abs(max(levels, default=0)) + 1
    )
    values = pd.Series([*levels, missing, unseen], dtype=object if known.dtype.kind in "OU" else float)
    frame = pd.DataFrame(
        {
            i: values if i == column else pd.Series(np.repeat(each[:1], len(values)))
            for i, each in enumerate(encoder.categories_)
        }
    )
    frame.columns = getattr(encoder, "feature_names_in_", frame.columns)
    with warnings.catch_warnings(action="ignore"):
        encoded = encoder.set_output(transform="default").transform(frame)
    return categorise(g, features[column], levels), encoded
