"""Choose the nodes that run in the tree kernels, and give each the input that its kernel takes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, numpy_helper

from dq_plugin.graph.appendix import TREE_SHAP
from dq_plugin.graph.nodes import SIDES, attributes, is_foreign, make_node
from dq_plugin.graph.trees import Forest
from dq_plugin.runtime.sets import narrowed

Kernel = Callable[[NDArray[Any]], NDArray[Any]]

_KERNEL_SPLITS = 200
"""A forest with fewer splits stays in onnxruntime, where it needs no step of its own."""


def large_forest(node: NodeProto) -> Forest | None:
    if node.op_type != "TreeEnsemble" or is_foreign(node):
        return None
    forest = Forest.of_attributes(attributes(node))
    return forest if forest and len(forest.left) >= _KERNEL_SPLITS else None


def plan_trees(
    nodes: Sequence[NodeProto], constants: Sequence[TensorProto], *, scores: bool
) -> tuple[list[NodeProto], dict[str, Callable[[], Kernel]]]:
    """The nodes to run, and by its output what prepares the kernel of each that has one.

    Large forests have one if `scores` is set. SHAP values always do, as onnxruntime has none.
    """
    makers, tensors = {node.output[0]: node for node in nodes}, {each.name: each for each in constants}
    planned = []
    kernels: dict[str, Callable[[], Kernel]] = {}
    for node in nodes:
        if node.op_type == TREE_SHAP:
            forest = Forest.of_attributes(attributes(makers[node.input[1]]))
        else:
            forest = large_forest(node) if scores else None
        if forest is None:
            planned.append(node)
            continue
        x, result = node.input[0], node.output[0]
        parts = makers[x].input if x in makers else ()
        if lookups := [makers[name] for name in parts if name in makers and makers[name].doc_string == SIDES]:
            positions = [makers[each.input[1]].input[0] for each in lookups]
            x = f"_dq_for_{result}"
            planned.append(make_node("Concat", [*parts[: -len(lookups)], *positions], [x], axis=1))
        planned.append(make_node(node.op_type, [x], [result]))
        tables = [numpy_helper.to_array(tensors[each.input[0]]) for each in lookups]
        kernels[result] = partial(_kernel, node, forest, tables)
    return planned, kernels


def _kernel(node: NodeProto, forest: Forest, tables: Sequence[NDArray[Any]]) -> Kernel:
    # On first use, as numba takes long to load.
    from dq_plugin.runtime.forests import forest_kernel
    from dq_plugin.runtime.shapley import shapley_kernel

    if node.op_type != TREE_SHAP:
        return forest_kernel(forest, tables)
    found = attributes(node)
    players, sums = found["players"][forest.feature], found["sums"][forest.feature]
    return shapley_kernel(*narrowed(forest, tables), found["shares"], players, sums, found["count"])
