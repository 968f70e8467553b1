"""Write a model as arithmetic on columns.

>>> g = Graph([Input("amount", "DOUBLE", "number", categorical=False)])
>>> g.output("dq_score", g.sigmoid(g.fill(g.inputs["amount"], 0.0) / 1000))
>>> [node.op_type for node in g.model().graph.node]
['IsNaN', 'Where', 'Div', 'Sigmoid', 'Identity']
"""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from dq_plugin.graph.appendix import OWN_DOMAIN, TREE_SHAP, set_apart
from dq_plugin.graph.nodes import SIDES, TESTS, make_node, needed, reads
from dq_plugin.graph.signature import MISSING_TEXT, Input, Output, OutputKind, Signature
from dq_plugin.graph.trees import Forest, Tree

ML = "ai.onnx.ml"
OPSET, ML_OPSET, IR_VERSION = 21, 5, 10


def _unary(operator: str) -> Callable[[Value], Value]:
    return lambda x: x.graph.each(operator, x)


def _binary(operator: str, *, reflected: bool = False) -> Callable[[Value, Operand], Value]:
    """The method behind one of Python's operators."""
    return lambda x, other: x.graph.each(operator, *((other, x) if reflected else (x, other)))


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor of shape [rows, width]. Operators broadcast as numpy's do, and follow IEEE for NaN."""

    graph: Graph
    name: str
    width: int = 1
    type: int = TensorProto.DOUBLE

    # Makes `array * value` call `__rmul__`.
    __array_ufunc__ = None

    @property
    def is_text(self) -> bool:
        return self.type == TensorProto.STRING

    __add__ = __radd__ = _binary("Add")
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", reflected=True)
    __mul__ = __rmul__ = _binary("Mul")
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", reflected=True)
    __lt__, __le__ = _binary("Less"), _binary("LessOrEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")
    __and__, __or__ = _binary("And"), _binary("Or")
    __neg__, __abs__, __invert__ = _unary("Neg"), _unary("Abs"), _unary("Not")

    def __matmul__(self, weights: ArrayLike) -> Value:
        """The product with a constant matrix of shape [width, outputs], or with a vector."""
        matrix = np.asarray(weights, dtype=np.float64).reshape(self.width, -1)
        return self.graph.node("MatMul", [self, matrix], matrix.shape[1])

    def __getitem__(self, columns: int | slice | Sequence[int] | NDArray[Any]) -> Value:
        chosen = np.atleast_1d(np.arange(self.width, dtype=np.int64)[columns])
        if np.array_equal(chosen, np.arange(self.width)):
            return self
        return self.graph.node("Gather", [self, chosen], len(chosen), self.type, axis=1)


Operand = Value | ArrayLike


@dataclass
class Original:
    """What a conversion finds out about the model that it copies, for comparing the two.

    Attributes:
        categories: The levels of each input that the model takes as a pandas categorical.
        nulls: How a missing value of an input was spelt at fitting, None or NaN, if the model shows it.
        types: The type that an input's numbers had at fitting, if the model takes no other. It is `float`,
            `Decimal`, or `object` for Python's other numbers.
        knows_null: The inputs in which it shows that it met missing values.
        is_single: Whether it computes in float32, whatever its inputs are.
    """

    categories: dict[str, Sequence[Any]] = field(default_factory=dict)
    nulls: dict[str, float | None] = field(default_factory=dict)
    types: dict[str, type] = field(default_factory=dict)
    knows_null: set[str] = field(default_factory=set)
    is_single: bool = False


class Graph:
    """An ONNX graph in doubles, with an input of shape [rows, 1] for each column."""

    def __init__(self, columns: Sequence[Input]) -> None:
        self.columns = tuple(columns)
        self.inputs = {column.name: self._input(column) for column in columns}
        self.outputs: dict[str, tuple[Output, Value]] = {}
        self.unseen: dict[str, Value] = {}
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.opsets = {"": OPSET, ML: ML_OPSET}
        self.original = Original()
        self._counter = itertools.count()

    # Inputs

    def _input(self, column: Input) -> Value:
        return Value(self, column.name, 1, TensorProto.STRING if column.is_text else TensorProto.DOUBLE)

    def redeclare(self, column: Input) -> None:
        """Change how a column that no node reads yet enters the graph."""
        self.columns = tuple(column if each.name == column.name else each for each in self.columns)
        self.inputs[column.name] = self._input(column)

    # Any operator

    def new_name(self) -> str:
        return f"_dq_{next(self._counter)}"

    def node(
        self,
        operator: str,
        inputs: Sequence[Value | NDArray[Any]],
        width: int = 1,
        type: int = TensorProto.DOUBLE,
        **attributes: Any,
    ) -> Value:
        """Add a node with one output. An array among its inputs is a constant."""
        names = [each.name if isinstance(each, Value) else self._constant(each) for each in inputs]
        result = Value(self, self.new_name(), width, type)
        self.nodes.append(make_node(operator, names, [result.name], **attributes))
        return result

    def each(self, operator: str, *operands: Operand) -> Value:
        """Add an operator that works element by element."""
        # Constants get two dimensions: onnxruntime folds a scalar beside a MatMul into a float32 factor.
        inputs = [x if isinstance(x, Value) else np.asarray(x, np.float64).reshape(1, -1) for x in operands]
        (width,) = np.broadcast_shapes(*(x.width if isinstance(x, Value) else x.size for x in inputs))
        type = TensorProto.BOOL if operator in TESTS else TensorProto.DOUBLE
        return self.node(operator, inputs, width, type)

    def _constant(self, array: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(array, self.new_name()))
        return self.constants[-1].name

    # Element by element

    def equal(self, x: Value, other: Operand) -> Value:
        return self.each("Equal", x, other)

    def is_missing(self, x: Value) -> Value:
        if x.is_text:
            return self.lookup(x, [MISSING_TEXT]) < 1
        return self.each("IsNaN", x)

    def where(self, condition: Value, then: Operand, otherwise: Operand) -> Value:
        return self.each("Where", condition, then, otherwise)

    def fill(self, x: Value, value: Operand) -> Value:
        """Replace missing numbers."""
        return self.where(self.is_missing(x), value, x)

    def unless_missing(self, x: Value, result: Operand) -> Value:
        """The result, or NaN where `x` is missing."""
        return self.where(self.is_missing(x), np.nan, result)

    def cast(self, x: Value, to: int = TensorProto.DOUBLE) -> Value:
        """Change the element type; by default, true and false become 1 and 0."""
        return x if x.type == to else self.node("Cast", [x], x.width, to, to=to)

    log, exp, sqrt = staticmethod(_unary("Log")), staticmethod(_unary("Exp")), staticmethod(_unary("Sqrt"))
    tanh, sigmoid = staticmethod(_unary("Tanh")), staticmethod(_unary("Sigmoid"))

    def maximum(self, x: Value, other: Operand) -> Value:
        """The larger of two, or NaN if either is."""
        return self.each("Max", x, other)

    def minimum(self, x: Value, other: Operand) -> Value:
        return self.each("Min", x, other)

    def clip(self, x: Value, low: Operand, high: Operand) -> Value:
        return self.minimum(self.maximum(x, low), high)

    def total(self, terms: Sequence[Value]) -> Value:
        """The sum of one or more values, added in their order."""
        return sum(terms[1:], terms[0])

    # Across a row

    def concat(self, values: Sequence[Value]) -> Value:
        if len(values) == 1:
            return values[0]
        return self.node("Concat", values, sum(value.width for value in values), values[0].type, axis=1)

    def sum(self, x: Value) -> Value:
        # ReduceSum would round a row by its place in the batch, and equal rows would no longer tie.
        return x @ np.ones(x.width)

    def max(self, x: Value) -> Value:
        """A row's largest element. Engines differ on NaN, so fill first."""
        return self.node("ReduceMax", [x, np.array([1], dtype=np.int64)])

    def argmax(self, x: Value) -> Value:
        """The column of a row's first largest element. Engines differ on NaN, so fill first."""
        return self.cast(self.node("ArgMax", [x], type=TensorProto.INT64, axis=1))

    def softmax(self, x: Value) -> Value:
        weights = self.exp(x - self.max(x))
        return weights / self.sum(weights)

    # Look-ups and trees

    def lookup(self, x: Value, keys: Sequence[str] | ArrayLike) -> Value:
        """The position of `x` among distinct keys, or their count if it is none of them. NaN can be a key."""
        array = np.asarray(keys, dtype=object if x.is_text else np.float64)
        return self.node(
            "LabelEncoder",
            [x],
            x.width,
            domain=ML,
            keys_tensor=numpy_helper.from_array(array),
            values_tensor=numpy_helper.from_array(np.arange(len(array), dtype=np.float64)),
            default_tensor=numpy_helper.from_array(np.array([len(array)], dtype=np.float64)),
        )

    def category(self, name: str, levels: Sequence[str | float] | NDArray[Any]) -> Value:
        """An input's position among its `n` known levels; `n` if it is missing, and `n + 1` if unseen.

        Unseen values are reported in `dq_unseen`.
        """
        x = self.inputs[name]
        keys: list[Any] = [*levels, MISSING_TEXT if x.is_text else np.nan]
        position = self.lookup(x, keys)
        self.unseen[name] = position > len(levels)
        return position

    def never_missing(self, name: str) -> None:
        """Report a missing value of this input in `dq_unseen` too, since training had none."""
        missing = self.is_missing(self.inputs[name])
        self.unseen[name] = self.unseen[name] | missing if name in self.unseen else missing

    def bin(self, x: Value, cuts: ArrayLike) -> Value:
        """The interval `[lower, upper)` of a number, from 0 to `n` for `n` rising cuts; `n + 1` for NaN."""
        return self.where(self.is_missing(x), np.size(cuts) + 1, self.trees(x, [Tree.of_intervals(cuts)]))

    def take(self, table: ArrayLike, position: Value) -> Value:
        """The entry of a constant vector, or the row of a constant matrix, at a position within it."""
        array = np.asarray(table, dtype=np.float64)
        index = self.cast(position, TensorProto.INT64)
        if array.ndim == 1:
            return self.node("Gather", [array, index], position.width)
        return self.node("GatherND", [array, index], array.shape[1])

    def sides(self, table: ArrayLike, position: Value) -> Value:
        """A row of 0 for left and 1 for right, for splits on sets of categories.

        Such values must be the last parts of a forest's input, and a split must read each of their columns.
        """
        sides = self.take(table, position)
        self.nodes[-1].doc_string = SIDES
        return sides

    def trees(self, x: Value, trees: Sequence[Tree], width: int = 1) -> Value:
        """The sum of the leaves that a row reaches, for each of `width` targets."""
        return self.forest(x, Forest.of_trees(trees, width))

    def forest(self, x: Value, forest: Forest) -> Value:
        return self.node("TreeEnsemble", [x], forest.width, domain=ML, **forest.node_attributes())

    def tree_shap(
        self, x: Value, sums: Value, shares: ArrayLike, players: ArrayLike, outputs: ArrayLike, width: int
    ) -> Value:
        """The SHAP values of the forest that gives `sums` from `x`, as `runtime.shapley` describes them."""
        return self.node(
            TREE_SHAP,
            [x, sums],
            width * sums.width,
            domain=OWN_DOMAIN,
            shares=numpy_helper.from_array(np.asarray(shares)),
            players=players,
            sums=outputs,
            count=width,
        )

    # The finished model

    def output(
        self, name: str, value: Value, kind: OutputKind = "number", labels: Sequence[str] = ()
    ) -> None:
        """Name a result. All but a `detail` become columns of the model's view."""
        self.outputs[name] = Output(name, kind, value.width, tuple(labels)), value

    def reasons(self, effects: Value, expected: Value | None = None, context: Value | None = None) -> None:
        """Give `NAME_reasons` its figures, each with a column per input.

        The largest positive `effects` are reported. `expected` is the value that would be typical, or NaN.
        `context` is the position of the input that it is typical for, or -1.
        """
        self.output("dq_effects", effects, "detail")
        if expected is not None and context is not None:
            self.output("dq_expected", expected, "detail")
            self.output("dq_context", context, "detail")

    def drop_unread_inputs(self) -> None:
        """Forget the columns that no output depends on, so that a table need not have them."""
        read = reads(*self.model().graph.node)
        self.columns = tuple(column for column in self.columns if column.name in read)
        self.inputs = {name: x for name, x in self.inputs.items() if name in read}

    def signature(self) -> Signature:
        return Signature(self.columns, tuple(output for output, _ in self._finished().values()))

    def model(self, values: Mapping[str, Value] | None = None) -> ModelProto:
        """The graph as ONNX, for its outputs, or for the given values instead."""
        metadata = {"missing_number": "NaN", "missing_text": "U+FFFF"}
        if values is None:
            values = {name: value for name, (_, value) in self._finished().items()}
            metadata["signature"] = json.dumps(asdict(self.signature()))
        named = [make_node("Identity", [value.name], [name]) for name, value in values.items()]
        nodes = needed([*self.nodes, *named], values)
        used = reads(*nodes)
        inputs, outputs = (
            [helper.make_tensor_value_info(name, x.type, ["rows", x.width]) for name, x in side.items()]
            for side in (self.inputs, values)
        )
        model = helper.make_model(
            helper.make_graph(nodes, "model", inputs, outputs, [x for x in self.constants if x.name in used]),
            opset_imports=[helper.make_opsetid(*opset) for opset in self.opsets.items()],
            ir_version=IR_VERSION,
            producer_name="dq-plugin",
        )
        helper.set_model_props(model, metadata)
        return set_apart(model)

    def _finished(self) -> dict[str, tuple[Output, Value]]:
        """The outputs, with the score first and `dq_unseen` added."""
        if self.unseen:
            names = [name for name in self.inputs if name in self.unseen]
            self.output("dq_unseen", self.concat([self.unseen[name] for name in names]), "names", names)
        return {"dq_score": self.outputs["dq_score"], **self.outputs}
