"""Register a file that `dq export` wrote. Its nodes are ours already, so all its outputs come back."""

import copy
import json
from dataclasses import replace
from typing import Any

from onnx import ModelProto, TensorProto, numpy_helper

from dq_plugin.catalog import Kind
from dq_plugin.graph import Graph, Value
from dq_plugin.graph.adopting import adopt
from dq_plugin.graph.appendix import rejoined
from dq_plugin.graph.nodes import is_foreign
from dq_plugin.methods.base import Fitted
from dq_plugin.methods.registered import rows
from dq_plugin.methods.registered.categories import require_known_categories
from dq_plugin.methods.registered.onnx_graph import RegisteredGraph, require_type
from dq_plugin.training.data import TrainingData


def is_export(model: ModelProto) -> bool:
    """Whether we wrote this graph, and nobody has added to it or cut it since."""
    try:
        signature = _signature(model)
        inputs, outputs = ([each["name"] for each in signature[side]] for side in ("inputs", "outputs"))
    except (ValueError, LookupError, TypeError):
        return False
    graph = _whole(model).graph
    return (
        inputs == [each.name for each in graph.input]
        and sorted(outputs) == sorted(each.name for each in graph.output)
        and all(is_foreign(node) or node.output[0].startswith(("_dq_", "dq_")) for node in graph.node)
    )


def _whole(model: ModelProto) -> ModelProto:
    return rejoined(copy.deepcopy(model))


def _signature(model: ModelProto) -> dict[str, list[dict[str, Any]]]:
    return dict(json.loads({each.key: each.value for each in model.metadata_props}["signature"]))


class RegisteredExport(RegisteredGraph):
    def _convert(self, data: TrainingData) -> Fitted:
        signature, columns = _signature(self.model), {}
        for stored, column in zip(signature["inputs"], self._asked(data), strict=True):
            require_type(column, is_text=stored["feed"] == "text")
            columns[stored["name"]] = replace(column, feed=stored["feed"], categorical=stored["categorical"])
        g = Graph(list({column.name: column for column in columns.values()}.values()))
        prefix = adopt(
            g, _whole(self.model), {name: g.inputs[column.name] for name, column in columns.items()}
        )
        require_known_categories(data, g, rows.sample(data))
        for each in signature["outputs"]:
            name, labels = each["name"], each["labels"]
            labels = (
                [columns[label].name for label in labels] if name in ("dq_unseen", "dq_effects") else labels
            )
            value = Value(
                g, prefix + name, each["width"], self._foreign.outputs.get(name, TensorProto.DOUBLE)
            )
            g.output(name, value, each["kind"], labels)

        nodes = {node.output[0]: node for node in self.model.graph.node}
        score, flag = (nodes.get(nodes[name].input[0]) for name in ("dq_score", "dq_flag"))
        cuts = []
        if score and flag and flag.input[0] == score.output[0]:
            cuts = [numpy_helper.to_array(x) for x in self.model.graph.initializer if x.name in flag.input]
        threshold = float(cuts[0].item()) if cuts and flag and flag.op_type == "GreaterOrEqual" else None
        if self.threshold is not None and cuts and flag and flag.op_type == "Less":
            g.output("dq_flag", g.outputs["dq_score"][1] < self.threshold, "flag")
        elif self.threshold is not None or threshold is not None:
            del g.outputs["dq_flag"]
        kind: Kind = "probability" if score and score.op_type == "Sigmoid" else "prediction"
        kind = "class" if "dq_probabilities" in g.outputs else kind
        return Fitted(g, threshold=threshold, kind=kind, complete=())
