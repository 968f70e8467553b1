"""Find the inputs whose training values a graph's nodes hold."""

from collections.abc import Sequence

from onnx import NodeProto

from dq_plugin.graph.builder import Value
from dq_plugin.graph.nodes import is_foreign, needed, reads

_MARK = "meets training rows"
_LOOKUPS = {"LabelEncoder", "OneHotEncoder", "CategoryMapper"}
# Converters write neighbours and Gaussian processes as distances to each stored row.
_DISTANCES = {"Scan", "CDist"}


def against_rows(x: Value) -> Value:
    """The same value, marked as compared with training rows: in a graph they look like weights."""
    marked = x.graph.node("Identity", [x], x.width)
    x.graph.nodes[-1].doc_string = _MARK
    return marked


def remembered(nodes: Sequence[NodeProto]) -> set[str]:
    """The tensors that feed a comparison with stored rows, such as neighbours or support vectors."""
    return _sources(nodes, [node for node in nodes if _meets_rows(node)])


def looked_up(nodes: Sequence[NodeProto]) -> set[str]:
    """The tensors that feed another tool's look-ups. The signature knows only of our own."""
    return _sources(nodes, [node for node in nodes if node.op_type in _LOOKUPS and is_foreign(node)])


def _meets_rows(node: NodeProto) -> bool:
    has_vectors = any(each.name == "support_vectors" and each.floats for each in node.attribute)
    return has_vectors or node.op_type in _DISTANCES or node.doc_string == _MARK


def _sources(nodes: Sequence[NodeProto], ends: Sequence[NodeProto]) -> set[str]:
    return reads(*needed(nodes, [name for node in ends for name in node.output]))
