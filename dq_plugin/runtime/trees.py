"""Read the nodes that run in the tree kernels, and find the inputs that those kernels take."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, numpy_helper

from dq_plugin.graph.appendix import TREE_SHAP
from dq_plugin.graph.nodes import SIDES, attributes, is_foreign, make_node
from dq_plugin.graph.trees import Forest
from dq_plugin.runtime.sets import narrowed

Kernel = Callable[[NDArray[Any]], NDArray[Any]]

_LARGE_SPLITS = 200
"""onnxruntime scores a sample with fewer splits in less time than the kernels take to prepare."""


def is_large_forest(node: NodeProto) -> bool:
    return (
        node.op_type == "TreeEnsemble"
        and not is_foreign(node)
        and any(x.name == "nodes_featureids" and len(x.ints) >= _LARGE_SPLITS for x in node.attribute)
    )


def narrow_input(x: str, makers: Mapping[str, NodeProto]) -> tuple[list[str], list[str]]:
    """The parts of a forest's input, with positions in place of sides of sets, and those sets' tables."""
    parts = makers[x].input if x in makers else ()
    lookups = [makers[name] for name in parts if name in makers and makers[name].doc_string == SIDES]
    if not lookups:
        return [x], []
    positions = [makers[each.input[1]].input[0] for each in lookups]
    return [*parts[: -len(lookups)], *positions], [each.input[0] for each in lookups]


def plan_forests(nodes: Sequence[NodeProto]) -> dict[str, Kernel]:
    """By its output, a function from matrix to matrix for each large forest."""
    forests = {x.output[0]: Forest.of_attributes(attributes(x)) for x in nodes if is_large_forest(x)}
    return {name: _on_matrices(forest) for name, forest in forests.items() if forest}


def _on_matrices(forest: Forest) -> Kernel:
    # On first use, as numba takes long to load.
    from dq_plugin.runtime.forests import forest_kernel

    kernel = forest_kernel(forest)

    def score(x: NDArray[Any]) -> NDArray[Any]:
        rows, width = x.shape
        registers, places = (
            np.empty((width + forest.width, rows)),
            np.arange(width + forest.width, dtype=np.uint32),
        )
        registers[:width] = x.T
        kernel(registers, places[:width], places[width:], rows)
        return registers[width:].T

    return score


def plan_shapley(
    nodes: Sequence[NodeProto], constants: Mapping[str, TensorProto]
) -> tuple[list[NodeProto], dict[str, Kernel]]:
    """The nodes to run, and by its output the kernel of each that gives SHAP values."""
    makers = {node.output[0]: node for node in nodes}
    planned, kernels = [], {}
    for node in nodes:
        if node.op_type != TREE_SHAP:
            planned.append(node)
            continue
        # On first use, as numba takes long to load.
        from dq_plugin.runtime.shapley import shapley_kernel

        forest, found = Forest.of_attributes(attributes(makers[node.input[1]])), attributes(node)
        assert forest
        parts, tables = narrow_input(node.input[0], makers)
        result, x = node.output[0], f"_dq_for_{node.output[0]}"
        planned += [make_node("Concat", parts, [x], axis=1), make_node(TREE_SHAP, [x], [result])]
        players, sums = found["players"][forest.feature], found["sums"][forest.feature]
        narrow = narrowed(forest, [numpy_helper.to_array(constants[name]) for name in tables])
        kernels[result] = shapley_kernel(*narrow, found["shares"], players, sums, found["count"])
    return planned, kernels
