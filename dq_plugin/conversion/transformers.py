"""scikit-learn's transformers, from cells to cells."""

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

from dq_plugin.conversion import others
from dq_plugin.conversion.cells import Cell, Indicator, Raw, categorise, cells_of, is_text, matrix
from dq_plugin.errors import ModelError
from dq_plugin.graph import Graph, Value

Cells = Sequence[Cell]


@singledispatch
def transform(step: Any, g: Graph, cells: Cells) -> Cells:
    if step is None or isinstance(step, str):
        return [] if step == "drop" else cells
    return cells_of(others.convert(g, step, cells, "transform"))


@transform.register(Pipeline)
def _pipeline(pipeline: Any, g: Graph, cells: Cells) -> Cells:
    for _, step in pipeline.steps:
        cells = transform(step, g, cells)
    return cells


@transform.register(ColumnTransformer)
def _by_column(step: Any, g: Graph, cells: Cells) -> Cells:
    result: list[Cell] = []
    for name, member, _ in step.transformers_:
        if chosen := [cells[i] for i in step._transformer_to_input_indices[name]]:
            result += _weighted(step, name, g, transform(member, g, chosen))
    return result


@transform.register(FeatureUnion)
def _union(step: Any, g: Graph, cells: Cells) -> Cells:
    return [
        x
        for name, member in step.transformer_list
        for x in _weighted(step, name, g, transform(member, g, cells))
    ]


def _weighted(step: Any, name: str, g: Graph, cells: Cells) -> Cells:
    weight = (step.transformer_weights or {}).get(name)
    return cells if weight is None or not cells else cells_of(matrix(g, cells) * weight)


@transform.register(SelectorMixin)
def _select(step: Any, g: Graph, cells: Cells) -> Cells:
    return [cells[i] for i in step.get_support(indices=True)]


@transform.register(preprocessing.FunctionTransformer)
def _function(step: Any, g: Graph, cells: Cells) -> Cells:
    known: dict[Any, Any] = {
        np.log: g.log,
        np.log1p: lambda x: g.log(x + 1),
        np.exp: g.exp,
        np.sqrt: g.sqrt,
        np.abs: abs,
    }
    if step.func is None:
        return cells
    if step.func not in known:
        raise ModelError(
            f"A FunctionTransformer of {getattr(step.func, '__name__', step.func)} has no ONNX form. "
            "Compute that column in a view, and fit the model on the view."
        )
    return cells_of(known[step.func](matrix(g, cells)))


@transform.register(SimpleImputer)
def _impute(step: Any, g: Graph, cells: Cells) -> Cells:
    marker = step.missing_values
    kept = np.flatnonzero(~pd.isna(step.statistics_)).tolist()
    fills = step.statistics_[kept]
    names = [cell.name for cell in cells if isinstance(cell, Raw) and cell.fill is None]
    if pd.isna(marker) and len(names) == len(cells):
        result: list[Cell] = [Raw(names[i], fill) for i, fill in zip(kept, fills, strict=True)]
    else:
        x = matrix(g, [cells[i] for i in kept])
        result = cells_of(g.where(_marked(g, x, marker), fills, x))
    for i in step.indicator_.features_ if step.add_indicator else ():
        cell = cells[i]
        x = g.inputs[cell.name] if isinstance(cell, Raw) and is_text(g, cell) else matrix(g, [cell])
        result += cells_of(g.cast(_marked(g, x, marker)))
    return result


def _marked(g: Graph, x: Value, marker: Any) -> Value:
    return g.is_missing(x) if pd.isna(marker) else g.equal(x, marker)


# The scalers do scikit-learn's own operations in its order: a last bit could move a row across a split.


@transform.register(preprocessing.StandardScaler)
def _standardise(step: Any, g: Graph, cells: Cells) -> Cells:
    return _shift_and_scale(g, cells, step.mean_ if step.with_mean else None, step.scale_)


@transform.register(preprocessing.RobustScaler)
def _scale_robustly(step: Any, g: Graph, cells: Cells) -> Cells:
    return _shift_and_scale(g, cells, step.center_, step.scale_)


@transform.register(preprocessing.MaxAbsScaler)
def _scale_by_largest(step: Any, g: Graph, cells: Cells) -> Cells:
    scaled = _shift_and_scale(g, cells, None, step.scale_)
    return cells_of(g.clip(matrix(g, scaled), -1, 1)) if step.clip else scaled


@transform.register(preprocessing.MinMaxScaler)
def _scale_to_range(step: Any, g: Graph, cells: Cells) -> Cells:
    x = matrix(g, cells) * step.scale_ + step.min_
    return cells_of(g.clip(x, *step.feature_range) if step.clip else x)


def _shift_and_scale(g: Graph, cells: Cells, centre: Any, scale: Any) -> Cells:
    x = matrix(g, cells)
    x = x if centre is None else x - centre
    return cells_of(x if scale is None else x / scale)


@transform.register(preprocessing.KBinsDiscretizer)
def _discretise(step: Any, g: Graph, cells: Cells) -> Cells:
    result: list[Cell] = []
    for cell, edges, bins in zip(cells, step.bin_edges_, step.n_bins_, strict=True):
        position = g.bin(matrix(g, [cell]), edges[1:-1])
        if step.encode == "ordinal":
            result += cells_of(g.take([*range(bins), np.nan], position))
        else:
            result += [Indicator(position, i, bins + 1) for i in range(bins)]
    return result


@transform.register(preprocessing.OneHotEncoder)
def _one_hot(step: Any, g: Graph, cells: Cells) -> Cells:
    probe = copy.deepcopy(step).set_params(sparse_output=True)
    probe.handle_unknown = "ignore" if step.handle_unknown == "error" else step.handle_unknown
    result: list[Cell] = []
    for column, width in enumerate(step._n_features_outs):
        position, encoded = _probe(probe, g, cells, column)
        rows, hot = encoded[:, len(result) : len(result) + width].nonzero()
        slots = np.full(encoded.shape[0], width)
        slots[rows] = hot
        slot = g.take(slots, position)
        result += [Indicator(slot, i, width + 1) for i in range(width)]
    return result


@transform.register(preprocessing.OrdinalEncoder)
@transform.register(preprocessing.TargetEncoder)
def _encode(step: Any, g: Graph, cells: Cells) -> Cells:
    probe = copy.deepcopy(step)
    if getattr(step, "handle_unknown", None) == "error":
        probe.set_params(handle_unknown="use_encoded_value", unknown_value=np.nan, dtype=np.float64)
    result: list[Cell] = []
    for column in range(len(cells)):
        position, encoded = _probe(probe, g, cells, column)
        result += cells_of(g.take(np.split(encoded, len(cells), axis=1)[column], position))
    return result


def _probe(encoder: Any, g: Graph, cells: Cells, column: int) -> tuple[Value, Any]:
    """A cell's position among the levels, a missing value and an unseen one, and the encoding of each.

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
    return categorise(g, cells[column], levels), encoded
