"""Find the inputs whose training values a graph's nodes hold."""

from collections.abc import Sequence

from onnx import NodeProto

from dq_plugin.graph.nodes import is_foreign, needed, reads

_LOOKUPS = {"LabelEncoder", "OneHotEncoder", "CategoryMapper"}
# Converters write neighbours and Gaussian processes as distances to each stored row.
_DISTANCES = {"Scan", "CDist"}


def remembered(nodes: Sequence[NodeProto]) -> set[str]:
    """The tensors that feed a comparison with stored rows, such as neighbours or support vectors."""
    return _sources(nodes, [node for node in nodes if node.op_type in _DISTANCES or _has_vectors(node)])


def looked_up(nodes: Sequence[NodeProto]) -> set[str]:
    """The tensors that feed another tool's look-ups. The signature knows only of our own."""
    return _sources(nodes, [node for node in nodes if node.op_type in _LOOKUPS and is_foreign(node)])


def _has_vectors(node: NodeProto) -> bool:
    return any(each.name == "support_vectors" and each.floats for each in node.attribute)


def _sources(nodes: Sequence[NodeProto], ends: Sequence[NodeProto]) -> set[str]:
    return set().union(*map(reads, needed(nodes, [name for node in ends for name in node.output])))
