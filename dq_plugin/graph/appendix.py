"""The nodes of a model that only the plugin runs, kept where onnxruntime does not look.

They go in `training_info`, whose graph ONNX defines as a continuation of the main one. So a model's file
still runs alone in onnxruntime, and gives every output that does not depend on them.
"""

from collections.abc import Callable
from typing import Any

from onnx import ModelProto

from dq_plugin.graph.nodes import reads

OWN_DOMAIN, TREE_SHAP = "dq_plugin", "TreeShap"


def set_apart(model: ModelProto) -> ModelProto:
    """Move our own operators, and all that depends on them, to the appendix."""
    graph, moved = model.graph, set[str]()
    for node in graph.node:
        if node.domain == OWN_DOMAIN or (moved and moved & reads(node)):
            moved.update(node.output)
    if moved:
        appendix = model.training_info.add().algorithm
        _move(graph.node, appendix.node, lambda node: node.output[0] in moved)
        _move(graph.output, appendix.output, lambda output: output.name in moved)
        used = reads(*graph.node)
        _move(graph.initializer, appendix.initializer, lambda constant: constant.name not in used)
    return model


def rejoined(model: ModelProto) -> ModelProto:
    """Move them back."""
    for each in model.training_info:
        model.graph.MergeFrom(each.algorithm)
    model.ClearField("training_info")
    return model


def _move(source: Any, destination: Any, is_moved: Callable[[Any], bool]) -> None:
    places = [i for i, each in enumerate(source) if is_moved(each)]
    destination.extend(source[i] for i in places)
    for i in reversed(places):
        del source[i]
