"""Copy a whole ONNX model into a graph that is being written."""

from collections.abc import Callable, Mapping

from onnx import GraphProto, ModelProto

from dq_plugin.graph.builder import ML, OPSET, Graph, Value


def adopt(g: Graph, model: ModelProto, inputs: Mapping[str, Value]) -> str:
    """Copy a model's nodes into the graph, to read these values. Returns the prefix of their names."""
    prefix = f"{g.new_name()}_"
    g.opsets = {each.domain: each.version for each in model.opset_import} | g.opsets
    g.opsets[""] = max(g.opsets[""], main_opset(model))
    if any(node.op_type in ("TreeEnsembleClassifier", "TreeEnsembleRegressor") for node in model.graph.node):
        g.opsets[ML] = 4  # The last that has them.
    graph = GraphProto()
    graph.CopyFrom(model.graph)
    _rename(graph, lambda name: inputs[name].name if name in inputs else name and prefix + name)
    g.nodes += graph.node
    g.constants += graph.initializer
    return prefix


def _rename(graph: GraphProto, renamed: Callable[[str], str]) -> None:
    """onnx's own add_prefix breaks the names that a subgraph reads from outside."""
    for tensor in (*graph.input, *graph.output, *graph.initializer):
        tensor.name = renamed(tensor.name)
    graph.ClearField("value_info")
    for node in graph.node:
        node.name, node.input[:], node.output[:] = "", map(renamed, node.input), map(renamed, node.output)
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _rename(attribute.g, renamed)


def main_opset(model: ModelProto) -> int:
    return max((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), default=OPSET)
