"""Each ONNX operator as steps on single columns. To add one, write its translator here.

A tensor is an array of cells, each of which is a `Column` or a constant. Choosing and joining columns
therefore costs nothing when the program runs.
"""

from collections.abc import Mapping, Sequence
from functools import cache, partial, reduce
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto

from dq_plugin.graph.nodes import OperatorTable, attributes, is_foreign
from dq_plugin.graph.trees import Forest
from dq_plugin.runtime.batches import Batch
from dq_plugin.runtime.forests import forest_kernel
from dq_plugin.runtime.jit import Array
from dq_plugin.runtime.machine import Op, hashed
from dq_plugin.runtime.program import Cell, Column, Program, Search, Step, product
from dq_plugin.runtime.trees import narrow_input

TRANSLATORS = OperatorTable()

_MOST_WEIGHTS = 128
"""A larger matrix product is quicker in onnxruntime."""

_MOST_TERMS = 128
"""onnxruntime adds so many terms up in their order. With more, its rounding depends on the shapes."""


def _do(op: Op, *operands: Cell, constants: Any = ()) -> Column:
    return Step(op, operands, constants=constants).results[0]


_FORMS: dict[str, Any] = {
    "Abs": partial(_do, Op.ABS),
    "Add": partial(_do, Op.ADD),
    "And": partial(_do, Op.MULTIPLY),
    "Div": partial(_do, Op.DIVIDE),
    "Equal": partial(_do, Op.EQUAL),
    "Floor": partial(_do, Op.FLOOR),
    "Greater": lambda x, y: _do(Op.LESS, y, x),
    "GreaterOrEqual": lambda x, y: _do(Op.AT_MOST, y, x),
    "Identity": lambda x: x,
    "IsNaN": lambda x: _do(Op.SUBTRACT, 1.0, _do(Op.EQUAL, x, x)),
    "Less": partial(_do, Op.LESS),
    "LessOrEqual": partial(_do, Op.AT_MOST),
    "Max": partial(_do, Op.MAX),
    "Min": partial(_do, Op.MIN),
    "Mul": partial(_do, Op.MULTIPLY),
    "Neg": partial(_do, Op.MULTIPLY, -1.0),
    "Not": partial(_do, Op.SUBTRACT, 1.0),
    "Or": partial(_do, Op.MAX),
    "Sqrt": partial(_do, Op.SQRT),
    "Sub": partial(_do, Op.SUBTRACT),
    "Where": partial(_do, Op.WHERE),
}


def translate(
    nodes: Sequence[NodeProto], tensors: dict[str, Array], texts: Mapping[str, int]
) -> list[NodeProto]:
    """Add the nodes' results to the tensors, which start as the constants and the number inputs.

    Returns the nodes that are left: those with no translator, and all that depend on them.
    """
    makers = {node.output[0]: node for node in nodes}
    left = []
    for node in nodes:
        result = None
        if is_foreign(node):
            pass
        elif node.op_type == "LabelEncoder" and node.input[0] in texts:
            search = Search(texts[node.input[0]], attributes(node)["keys_tensor"].tolist())
            result = Step(search, ()).results
        elif not all(name in tensors for name in node.input):
            pass
        elif node.op_type == "TreeEnsemble":
            parts, tables = ([tensors[x] for x in names] for names in narrow_input(node.input[0], makers))
            if forest := Forest.of_attributes(attributes(node)):
                result = Step(forest_kernel(forest, tables), np.concatenate(parts), forest.width).results
        elif node.op_type in TRANSLATORS:
            result = TRANSLATORS[node.op_type](node, *(tensors[name] for name in node.input))
        if result is None:
            left.append(node)
        else:
            tensors[node.output[0]] = np.array(result, dtype=object)
    return left


@TRANSLATORS.add(*_FORMS)
def _elementwise(node: NodeProto, *operands: Array) -> list[Cell]:
    return [_FORMS[node.op_type](*cells) for cells in np.broadcast(*operands)]


@TRANSLATORS.add("Exp", "Log", "Tanh")
def _function(node: NodeProto, x: Array) -> list[Column]:
    return [Step(node.op_type, [cell]).results[0] for cell in x]


@TRANSLATORS.add("Sigmoid")
def _sigmoid(node: NodeProto, x: Array) -> list[Column]:
    """Most classifiers end in one, and a call of onnxruntime would take a quarter of a small one's time."""
    return [Step(Op.SIGMOID if sigmoids_agree() else "Sigmoid", [cell]).results[0] for cell in x]


@cache
def sigmoids_agree() -> bool:
    """Whether this build of onnxruntime rounds as the machine does.

    The one for ARM does not, but it differs only at about one value in 10,000, and only near 0.
    """
    x = np.concatenate(
        [np.linspace(-3, 3, 200_000), np.linspace(-45, 45, 2_000), [0, np.inf, -np.inf, np.nan]]
    )
    column = Column()
    both = Program([column], [Step(way, [column]).results[0] for way in (Op.SIGMOID, "Sigmoid")])
    ours, theirs = both(
        Batch(len(x), np.array([[x.ctypes.data, 0]], np.uint64), np.empty((0, 2), np.uint64))
    ).T
    return np.array_equal(ours, theirs, equal_nan=True)


@TRANSLATORS.add("Cast")
def _cast(node: NodeProto, x: Array) -> list[Cell] | None:
    to = attributes(node)["to"]
    if to == TensorProto.FLOAT:
        return [_do(Op.TO_FLOAT, cell) for cell in x]
    # Only positions, which are whole, are cast to integers and then read by a translated node.
    return list(x) if to in (TensorProto.DOUBLE, TensorProto.INT64) else None


@TRANSLATORS.add("Concat")
def _concat(node: NodeProto, *parts: Array) -> Array:
    return np.concatenate(parts)


@TRANSLATORS.add("Gather")
def _gather(node: NodeProto, data: Array, positions: Array) -> Array | list[Column]:
    return data[positions] if data.dtype == object else [_do(Op.TAKE, x, constants=data) for x in positions]


@TRANSLATORS.add("GatherND")
def _gather_row(node: NodeProto, table: Array, position: Array) -> list[Column]:
    return [_do(Op.TAKE, position[0], constants=column) for column in table.T]


@TRANSLATORS.add("MatMul")
def _matmul(node: NodeProto, x: Array, weights: Array) -> list[Any] | None:
    if len(x) > _MOST_TERMS:
        return None
    if weights.size > _MOST_WEIGHTS:
        return Step(product(weights), x, weights.shape[1]).results

    def add(total: Any, term: Any) -> Any:
        return _do(Op.ADD_WEIGHTED, total, term[0], constants=[term[1]])

    return [reduce(add, zip(x, column, strict=True), 0.0) for column in weights.T]


@TRANSLATORS.add("ReduceSum", "ReduceMax")
def _reduce(node: NodeProto, x: Array, axes: Array) -> list[Cell]:
    return [reduce(_FORMS["Max" if node.op_type == "ReduceMax" else "Add"], x)]


@TRANSLATORS.add("ArgMax")
def _argmax(node: NodeProto, x: Array) -> list[Cell]:
    best, place = x[0], _do(Op.FILL, constants=[0])
    for i, cell in enumerate(x[1:], 1):
        is_better = _do(Op.LESS, best, cell)
        best, place = _do(Op.WHERE, is_better, cell, best), _do(Op.WHERE, is_better, i, place)
    return [place]


@TRANSLATORS.add("LabelEncoder")
def _lookup(node: NodeProto, x: Array) -> list[Column]:
    table = hashed(attributes(node)["keys_tensor"])
    return [_do(Op.FIND, cell, constants=table) for cell in x]
