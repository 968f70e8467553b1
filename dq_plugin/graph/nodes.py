"""Write, read and select ONNX nodes."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import AttributeProto, NodeProto, TensorProto, helper, numpy_helper

FOREIGN, SIDES = "foreign", "sides of sets"
"""Marks in a node's `doc_string`."""

TESTS = ("And", "Equal", "Greater", "GreaterOrEqual", "IsNaN", "Less", "LessOrEqual", "Not", "Or")
"""The operators that give true or false."""


class OperatorTable(dict[str, Callable[..., Any]]):
    """A function for each operator. The decorator `@table.add(*operators)` enters one."""

    def add(self, *operators: str) -> Callable[[Callable[..., Any]], None]:
        return lambda function: self.update(dict.fromkeys(operators, function))


def make_node(
    operator: str, inputs: Sequence[str], outputs: Sequence[str], domain: str = "", **values: Any
) -> NodeProto:
    """Like onnx's own, but quick for an attribute that is a long array of integers."""
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    others = {name: value for name, value in values.items() if name not in arrays}
    node = helper.make_node(operator, inputs, outputs, domain=domain, **others)
    for name, array in arrays.items():
        node.attribute.add(name=name, type=AttributeProto.INTS, ints=array.tolist())
    return node


def attributes(node: NodeProto) -> dict[str, Any]:
    """A node's attributes, with text as `str`, and tensors and lists as arrays."""
    found: dict[str, Any] = {}
    for attribute in node.attribute:
        match attribute.type:
            case AttributeProto.TENSOR if attribute.t.string_data:
                found[attribute.name] = _decoded(attribute.t.string_data)
            case AttributeProto.TENSOR:
                found[attribute.name] = numpy_helper.to_array(attribute.t)
            case AttributeProto.INTS:
                found[attribute.name] = np.array(attribute.ints, dtype=np.int64)
            case AttributeProto.FLOATS:
                found[attribute.name] = np.array(attribute.floats, dtype=np.float64)
            case AttributeProto.STRINGS:
                found[attribute.name] = _decoded(attribute.strings)
            case AttributeProto.STRING:
                found[attribute.name] = attribute.s.decode()
            case _:
                found[attribute.name] = helper.get_attribute_value(attribute)
    return found


def _decoded(texts: Iterable[bytes]) -> Any:
    """As objects: numpy's own strings would lose a trailing NUL."""
    return np.array([text.decode() for text in texts], dtype=object)


def element_type(node: NodeProto, types: Mapping[str, int]) -> int:
    """The type that one of our own nodes gives, from those of the tensors before it."""
    match node.op_type:
        case "Cast":
            return int(attributes(node)["to"])
        case "ArgMax":
            return TensorProto.INT64
        case "Concat" | "Gather" | "Identity":
            return types.get(node.input[0], TensorProto.DOUBLE)
        case operator:
            return TensorProto.BOOL if operator in TESTS else TensorProto.DOUBLE


def reads(*nodes: NodeProto) -> set[str]:
    """The tensors that nodes read, those that their subgraphs take from outside included."""
    names: set[str] = set()
    for node in nodes:
        names.update(node.input, *(reads(*each.g.node) for each in node.attribute if each.HasField("g")))
    return names - {""}


def needed(nodes: Iterable[NodeProto], outputs: Collection[str]) -> list[NodeProto]:
    """The nodes that these outputs depend on, in their order."""
    wanted = set(outputs)
    kept = []
    for node in reversed(list(nodes)):
        if wanted.intersection(node.output):
            kept.append(node)
            wanted |= reads(node)
    return kept[::-1]


def is_foreign(node: NodeProto) -> bool:
    """Whether the node came unchanged from another tool's graph, so that its shapes and types are unknown."""
    return node.doc_string == FOREIGN
