"""Turn a graph's nodes into SQL expressions."""

from collections.abc import Sequence

from onnx import ModelProto, numpy_helper

from dq_plugin.compiler.expressions import Column, NoSqlForm, Sql, Tensor
from dq_plugin.compiler.operators import TRANSLATORS
from dq_plugin.graph.appendix import TREE_SHAP
from dq_plugin.graph.nodes import is_foreign, needed


def translate(model: ModelProto, outputs: Sequence[str]) -> list[Sql]:
    """An expression for each column of these outputs, in order."""
    nodes = needed(model.graph.node, outputs)
    if any(node.op_type == TREE_SHAP for node in nodes):
        raise NoSqlForm("only the plugin computes the SHAP values of trees")
    foreign = [node.op_type for node in nodes if is_foreign(node) or node.op_type not in TRANSLATORS]
    if foreign:
        unknown = sorted(set(foreign) - set(TRANSLATORS) or set(foreign))
        raise NoSqlForm(f"only onnxruntime runs its {', '.join(unknown[:4])}")
    tensors: dict[str, Tensor] = {x.name: numpy_helper.to_array(x) for x in model.graph.initializer}
    tensors |= {x.name: [Column((), 0, x.name)] for x in model.graph.input}
    for node in nodes:
        tensors[node.output[0]] = TRANSLATORS[node.op_type](node, *(tensors[name] for name in node.input))
    return [cell for name in outputs for cell in tensors[name]]
