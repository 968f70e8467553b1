"""The SQL form of each ONNX operator. To add one, write its translator here and give it a parity case.

DuckDB holds NaN equal to itself and above every number, while ONNX follows IEEE. The forms mend that.
"""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray
from onnx import NodeProto, TensorProto

from dq_plugin.compiler.expressions import (
    CONSTANTS_PER_OPERATION,
    Cell,
    NoSqlForm,
    Row,
    Sql,
    Tensor,
    constant_list,
    joined,
    sql,
    total,
    within_limit,
)
from dq_plugin.compiler.searches import search_keys, search_trees
from dq_plugin.graph.nodes import OperatorTable, attributes
from dq_plugin.graph.trees import Forest

TRANSLATORS = OperatorTable()

_FORMS = {
    "Abs": "abs({0})",
    "Add": "({0} + {1})",
    "And": "({0} AND {1})",
    "Exp": "exp({0})",
    "Floor": "floor({0})",
    "IsNaN": "isnan({0})",
    "Log": "CASE WHEN {0} > 0 THEN ln({0}) WHEN {0} = 0 THEN '-inf'::DOUBLE ELSE 'nan'::DOUBLE END",
    "Max": "greatest({0}, {1})",
    "Min": "(-greatest(-{0}, -{1}))",
    "Mul": "({0} * {1})",
    "Neg": "(-{0})",
    "Not": "(NOT {0})",
    "Or": "({0} OR {1})",
    "Sigmoid": "(1 / (1 + exp(-{0})))",
    "Sqrt": "CASE WHEN {0} >= 0 THEN sqrt({0}) ELSE 'nan'::DOUBLE END",
    "Sub": "({0} - {1})",
    "Tanh": "tanh({0})",
    "Where": "CASE WHEN {0} THEN {1} ELSE {2} END",
}

# The sign, and the side on which a NaN would make the test true.
_COMPARISONS = {
    "Equal": ("=", 1),
    "Greater": (">", 0),
    "GreaterOrEqual": (">=", 0),
    "Less": ("<", 1),
    "LessOrEqual": ("<=", 1),
}

_CASTS: dict[int, str] = {
    TensorProto.DOUBLE: "({0})::DOUBLE",
    # Only positions, which are whole, are cast to integers.
    TensorProto.INT64: "({0})::BIGINT",
    TensorProto.FLOAT: "coalesce(try_cast({0} AS FLOAT), (sign({0}) * 'inf'::DOUBLE)::FLOAT)",
}


def _aligned(tensors: Sequence[Tensor]) -> list[tuple[Cell, ...]]:
    """The operands of each output column, broadcast against each other."""
    columns = [x if isinstance(x, list) else x.ravel().tolist() for x in tensors]
    width = max(map(len, columns))
    return [tuple(cells[i % len(cells)] for cells in columns) for i in range(width)]


@TRANSLATORS.add(*_FORMS)
def _elementwise(node: NodeProto, *operands: Tensor) -> Row:
    return [sql(_FORMS[node.op_type], *cells) for cells in _aligned(operands)]


@TRANSLATORS.add("Div")
def _divide(node: NodeProto, *operands: Tensor) -> Row:
    """A client's settings decide what dividing by zero gives, so that case is spelt out."""
    infinity = "CASE WHEN signbit({1}) THEN '-inf'::DOUBLE ELSE 'inf'::DOUBLE END"
    guarded = f"CASE WHEN {{1}} = 0 THEN {{0}} * {infinity} ELSE {{0}} / {{1}} END"
    pairs = _aligned(operands)
    return [sql(guarded if isinstance(y, Sql) or y == 0 else "({0} / {1})", x, y) for x, y in pairs]


@TRANSLATORS.add(*_COMPARISONS)
def _compare(node: NodeProto, *operands: Tensor) -> Row:
    sign, side = _COMPARISONS[node.op_type]

    def compare(cells: tuple[Cell, ...]) -> Sql:
        risky = cells[side]
        guard = f" AND NOT isnan({{{side}}})" if isinstance(risky, Sql) or risky != risky else ""
        return sql(f"({{0}} {sign} {{1}}{guard})", *cells)

    return [compare(cells) for cells in _aligned(operands)]


@TRANSLATORS.add("Identity")
def _identity(node: NodeProto, x: Row) -> Row:
    return x


@TRANSLATORS.add("Cast")
def _cast(node: NodeProto, x: Row) -> Row:
    return [sql(_CASTS[attributes(node)["to"]], cell) for cell in x]


@TRANSLATORS.add("Concat")
def _concat(node: NodeProto, *parts: Row) -> Row:
    return [cell for part in parts for cell in part]


@TRANSLATORS.add("Gather")
def _gather(node: NodeProto, data: Tensor, positions: Tensor) -> Row:
    if isinstance(data, list):
        assert not isinstance(positions, list)
        return [data[i] for i in positions]
    assert isinstance(positions, list)
    return [_entry(data, position) for position in positions]


@TRANSLATORS.add("GatherND")
def _gather_row(node: NodeProto, table: NDArray[Any], position: Row) -> Row:
    within_limit(table.size / CONSTANTS_PER_OPERATION)
    return [_entry(column, position[0]) for column in table.T]


def _entry(values: NDArray[Any], position: Sql) -> Sql:
    return Sql((f"({constant_list(values)})[", position, " + 1]"), 1 + len(values) / CONSTANTS_PER_OPERATION)


@TRANSLATORS.add("MatMul")
def _matmul(node: NodeProto, x: Row, weights: NDArray[Any]) -> Row:
    if weights.shape[1] == 1:
        terms = [cell if w == 1 else sql("({0} * {1})", cell, w) for cell, w in _aligned([x, weights])]
        return [total(terms)]
    within_limit(weights.size / 4)
    vector = joined("[", x, "]")
    return [Sql(("list_inner_product(", vector, f", {constant_list(w)})"), len(w) / 4) for w in weights.T]


@TRANSLATORS.add("ReduceSum")
def _sum(node: NodeProto, x: Row, axes: Tensor) -> Row:
    """Graphs of format 1 have it."""
    return [total(x)]


@TRANSLATORS.add("ReduceMax")
def _max(node: NodeProto, x: Row, axes: Tensor) -> Row:
    return [joined("greatest(", x, ")")]


@TRANSLATORS.add("ArgMax")
def _argmax(node: NodeProto, x: Row) -> Row:
    return [sql("(list_position({0}, {1}) - 1)", joined("[", x, "]"), joined("greatest(", x, ")"))]


@TRANSLATORS.add("LabelEncoder")
def _lookup(node: NodeProto, x: Row) -> Row:
    return [search_keys(cell, attributes(node)["keys_tensor"].tolist()) for cell in x]


@TRANSLATORS.add("TreeEnsemble")
def _trees(node: NodeProto, x: Row) -> Row:
    forest = Forest.of_attributes(attributes(node))
    if forest is None:
        raise NoSqlForm("its trees are of a kind that only onnxruntime runs")
    return search_trees(x, forest)
