"""Rewrite another tool's ONNX nodes in our own few operators, in doubles.

This covers what skl2onnx, LightGBM, XGBoost and dense networks export. It takes every tensor for a row of
features, so the caller must compare the result with the original graph.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, numpy_helper, shape_inference

from dq_plugin.conversion.features import (
    Features,
    Indicator,
    affine,
    casts,
    categorise,
    common_type,
    features_of,
    is_text,
    matrix,
    rounded,
    truncated,
)
from dq_plugin.conversion.onnx_trees import sum_ensemble
from dq_plugin.graph import Graph, Value
from dq_plugin.graph.nodes import OperatorTable, attributes, needed
from dq_plugin.graph.signature import MISSING_TEXT
from dq_plugin.graph.trees import Forest

_STEPS = re.compile(r"TreeEnsemble.*|Equal|Less.*|Greater.*|Floor|Imputer|Binarizer|.*Encoder|Gather")
"""Operators whose result can jump with the last bit of their input."""

_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE)


class NotRewritable(Exception):
    """The graph uses an operator, or a form of one, that only onnxruntime runs."""


@dataclass(frozen=True)
class _Node:
    """A node being rewritten.

    Attributes:
        single: Whether its first input is float32.
        exact: Whether float32 rounding must be kept, because a later result can jump with it.
    """

    g: Graph
    operator: str
    attributes: Mapping[str, Any]
    single: bool
    exact: bool

    def read(self, operand: Any) -> Any:
        return self.rounded(matrix(self.g, operand)) if isinstance(operand, list) else operand

    def rounded(self, x: Value) -> Value:
        return rounded(x, np.float32) if self.exact and self.single else x

    def require(self, condition: object) -> None:
        if not condition:
            raise NotRewritable(self.operator)


_REWRITERS = OperatorTable()


def rewrite(g: Graph, model: ModelProto, inputs: Mapping[str, Features], output: str) -> Value:
    nodes = needed(model.graph.node, [output])
    if not {node.op_type for node in nodes} <= {*_REWRITERS, "Constant"}:
        raise NotRewritable
    inferred = shape_inference.infer_shapes(model).graph
    types = {
        x.name: x.type.tensor_type.elem_type
        for x in (*inferred.input, *inferred.value_info, *inferred.output)
    }
    steps = [node for node in nodes if _STEPS.fullmatch(node.op_type) and not _picks_columns(node, model)]
    exact = {node.output[0] for node in needed(nodes, [node.output[-1] for node in steps])}

    types |= {x.name: x.data_type for x in model.graph.initializer}
    tensors: dict[str, Any] = {x.name: numpy_helper.to_array(x) for x in model.graph.initializer}
    tensors |= {name: list(features) for name, features in inputs.items()} | {"": None}
    for node in nodes:
        found = attributes(node)
        if node.op_type == "Constant":
            tensors[node.output[0]] = np.asarray(next(iter(found.values())))
            continue
        # A classifier's label, or arithmetic on constants alone, is not rewritten.
        if not (set(node.input) <= tensors.keys() and any(isinstance(tensors[x], list) for x in node.input)):
            raise NotRewritable(node.op_type)
        first = next(name for name in node.input[node.op_type == "Where" :] if name)
        single = types.get(first, TensorProto.FLOAT) == TensorProto.FLOAT
        single &= not any(is_text(g, x) for x in tensors[first]) if isinstance(tensors[first], list) else True
        step = _Node(g, node.op_type, found, single, node.output[0] in exact)
        result = _REWRITERS[node.op_type](step, *(tensors[name] for name in node.input))
        tensors[node.output[-1]] = features_of(result) if isinstance(result, Value) else result
    if not isinstance(tensors.get(output), list):
        raise NotRewritable(output)
    return matrix(g, tensors[output])


def _picks_columns(node: NodeProto, model: ModelProto) -> bool:
    return node.op_type == "Gather" and all(each.name != node.input[0] for each in model.graph.initializer)


# Shapes and columns


@_REWRITERS.add("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
def _same(n: _Node, x: Features, shape: Any = None) -> Features:
    n.require(not isinstance(shape, list))
    return x


@_REWRITERS.add("Cast")
def _cast(n: _Node, x: Features) -> Features | Value:
    to = n.attributes["to"]
    n.require(to in (*_FLOATS, TensorProto.BOOL, TensorProto.INT32, TensorProto.INT64))
    n.require(to == TensorProto.INT64 or not any(is_text(n.g, feature) for feature in x))
    if to == TensorProto.BOOL:
        return n.g.cast(~n.g.equal(n.read(x), 0))
    if to in _FLOATS:
        return n.read(x) if to == TensorProto.DOUBLE and n.single and n.exact else x
    return x if common_type(x).kind in "iub" and not n.single else truncated(n.g, x, single=n.single)


@_REWRITERS.add("Concat", "FeatureVectorizer")
def _concat(n: _Node, *parts: Features) -> Features:
    n.require(n.attributes.get("axis", 1) in (1, -1))
    n.require(all(isinstance(part, list) for part in parts))
    return [feature for part in parts for feature in part]


@_REWRITERS.add("Gather", "GatherND", "ArrayFeatureExtractor")
def _gather(n: _Node, data: Any, positions: Any) -> Features | Value:
    if not isinstance(data, list):
        n.require(data.dtype.kind == "f" and data.ndim <= 2 and len(positions) == 1)
        n.require(n.operator != "ArrayFeatureExtractor" or data.ndim == 1)
        # The original refuses a position outside the table. Here it reads a further row, of NaN.
        at, count = matrix(n.g, positions), len(data)
        at = n.g.where(at < 0, at + count, at)
        table = np.concatenate([data, np.full_like(data[:1], np.nan)])
        return n.g.take(table, n.g.where((at >= 0) & (at < count), at, count))
    n.require(not isinstance(positions, list))
    n.require(n.operator == "ArrayFeatureExtractor" or n.attributes.get("axis", 0) != 0)
    return [data[i] for i in positions.ravel()]


@_REWRITERS.add("Slice")
def _slice(
    n: _Node, x: Features, starts: Any = None, ends: Any = None, axes: Any = None, steps: Any = None
) -> Features:
    n.require(axes is not None and list(axes) in ([1], [-1]) and steps is None)
    return x[starts[0] : ends[0]]


# Arithmetic


@_REWRITERS.add("Add", "Sum", "Sub", "Mul", "Div", "Max", "Min")
def _arithmetic(n: _Node, *operands: Any) -> Value:
    n.require(all(isinstance(x, list) or x.size == np.atleast_1d(x).shape[-1] for x in operands))
    operator = "Add" if n.operator == "Sum" else n.operator
    result: Value = reduce(lambda a, b: n.rounded(n.g.each(operator, a, b)), map(n.read, operands))
    return result


@_REWRITERS.add("Abs", "Neg", "Exp", "Log", "Sqrt", "Tanh", "Sigmoid", "Floor")
def _function(n: _Node, x: Features) -> Value:
    return n.rounded(n.g.each(n.operator, n.read(x)))


@_REWRITERS.add("Relu", "LeakyRelu")
def _rectify(n: _Node, x: Features) -> Value:
    value = n.read(x)
    return n.g.maximum(value, 0 if n.operator == "Relu" else value * n.attributes.get("alpha", 0.01))


@_REWRITERS.add("Clip")
def _clip(n: _Node, x: Features, low: Any = None, high: Any = None) -> Value:
    low = n.attributes.get("min", -np.inf) if low is None else n.read(low)
    high = n.attributes.get("max", np.inf) if high is None else n.read(high)
    return n.g.clip(n.read(x), low, high)


@_REWRITERS.add("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsNaN")
def _test(n: _Node, *operands: Any) -> Value:
    n.require(all(isinstance(x, list) or x.dtype != object for x in operands))
    return n.g.cast(n.g.each(n.operator, *map(n.read, operands)))


@_REWRITERS.add("Where")
def _where(n: _Node, condition: Features, then: Any, otherwise: Any) -> Value:
    n.require(isinstance(condition, list))
    return n.g.where(n.read(condition) > 0, n.read(then), n.read(otherwise))


@_REWRITERS.add("ReduceSum")
def _sum(n: _Node, x: Features, axes: Any = None) -> Value:
    n.require(list(n.attributes.get("axes", []) if axes is None else axes) in ([1], [-1]))
    return n.g.sum(n.read(x))


@_REWRITERS.add("Softmax")
def _softmax(n: _Node, x: Features) -> Value:
    n.require(n.attributes.get("axis", 1) in (1, -1))
    return n.g.softmax(n.read(x))


@_REWRITERS.add("MatMul", "Gemm")
def _matmul(n: _Node, x: Features, weights: Any, bias: Any = None) -> Value:
    found = n.attributes
    n.require(isinstance(weights, np.ndarray) and not isinstance(bias, list) and not found.get("transA"))
    weights = (weights.T if found.get("transB") else weights).astype(np.float64) * found.get("alpha", 1.0)
    n.require(len(weights) == len(x))
    return affine(n.g, x, weights, 0.0 if bias is None else bias * found.get("beta", 1.0))


# The ai.onnx.ml domain


@_REWRITERS.add("Scaler")
def _scale(n: _Node, x: Features) -> Value:
    return n.rounded(n.rounded(n.read(x) - n.attributes["offset"]) * n.attributes["scale"])


@_REWRITERS.add("Imputer")
def _impute(n: _Node, x: Features) -> Value:
    kind = "float" if "imputed_value_floats" in n.attributes else "int64"
    value, marker = matrix(n.g, x), n.attributes.get(f"replaced_value_{kind}", 0)
    missing = n.g.is_missing(value) if np.isnan(marker) else n.g.equal(n.rounded(value), marker)
    return n.g.where(missing, n.attributes[f"imputed_value_{kind}s"], value)


@_REWRITERS.add("Normalizer")
def _normalise(n: _Node, x: Features) -> Value:
    g, value = n.g, n.rounded(matrix(n.g, x))
    n.require(n.attributes.get("norm") in ("L1", "L2"))
    size = g.sum(abs(value)) if n.attributes["norm"] == "L1" else g.sqrt(g.sum(value * value))
    return value / g.where(g.equal(size, 0), 1, size)


@_REWRITERS.add("OneHotEncoder")
def _one_hot(n: _Node, x: Features) -> Features:
    levels = n.attributes.get("cats_strings", n.attributes.get("cats_int64s")).tolist()
    x = truncated(n.g, x, single=True) if n.single else x
    positions = [categorise(n.g, feature, levels) for feature in x]
    return [Indicator(position, i, len(levels) + 2) for position in positions for i in range(len(levels))]


@_REWRITERS.add("LabelEncoder")
def _encode(n: _Node, x: Features) -> Value:
    found = {name.partition("_")[0]: name for name in n.attributes}
    keys, values = n.attributes[found["keys"]], n.attributes[found["values"]]
    n.require(len(x) == 1 and values.dtype != object)
    kind = found["values"].removeprefix("values_").removesuffix("s")
    default = np.ravel(n.attributes.get(f"default_{kind}", -1 if kind == "int64" else 0))[0]
    x = casts(n.read(x), x, np.float32) if n.single else x
    is_missing = np.array([key != key or key == MISSING_TEXT for key in keys])
    table = [*values[~is_missing], values[is_missing][0] if is_missing.any() else default, default]
    return n.g.take(table, categorise(n.g, x[0], keys[~is_missing].tolist()))


@_REWRITERS.add("LinearRegressor", "LinearClassifier")
def _linear(n: _Node, x: Features) -> Value:
    weights = n.attributes["coefficients"].reshape(-1, len(x)).T
    return _transformed(n, affine(n.g, x, weights, n.attributes.get("intercepts", 0.0)))


@_REWRITERS.add("TreeEnsembleRegressor", "TreeEnsembleClassifier")
def _ensemble(n: _Node, x: Features) -> Value:
    n.require(n.attributes.get("aggregate_function", "SUM") in ("SUM", "AVERAGE"))
    return _transformed(n, sum_ensemble(n.g, x, n.attributes, single=n.single))


@_REWRITERS.add("TreeEnsemble")
def _own_ensemble(n: _Node, x: Features) -> Value:
    forest = Forest.of_attributes(n.attributes)
    if forest is None:
        raise NotRewritable(n.operator)
    return n.g.forest(matrix(n.g, x), forest)


def _transformed(n: _Node, scores: Value) -> Value:
    """Apply `post_transform`. A classifier of two classes may score only the second."""
    transform = n.attributes.get("post_transform", "NONE")
    n.require(transform in ("NONE", "LOGISTIC", "SOFTMAX"))
    scores = {"LOGISTIC": n.g.sigmoid, "SOFTMAX": n.g.softmax}.get(transform, lambda same: same)(scores)
    is_second_only = n.operator.endswith("Classifier") and scores.width == 1
    return n.g.concat([1 - scores, scores]) if is_second_only else scores
