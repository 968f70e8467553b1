"""Another tool's ONNX graph: check it, run it, and take it into one of ours."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import GraphProto, ModelProto, TensorProto, helper, inliner, version_converter

from dq_plugin.conversion.features import Features, Raw, matrix
from dq_plugin.conversion.rewriting import NotRewritable, rewrite
from dq_plugin.db.errors import DataError, ModelError
from dq_plugin.graph import Graph, Value
from dq_plugin.graph.adopting import adopt, main_opset
from dq_plugin.graph.builder import OPSET
from dq_plugin.graph.nodes import FOREIGN, make_node
from dq_plugin.runtime.sessions import Session


class Foreign:
    """A graph of unknown making, with its batch size set free and its class probabilities as a matrix.

    Attributes:
        classes: The labels of a classifier's classes, where the graph names them.
        outputs: The type of each output's elements.
    """

    def __init__(self, model: ModelProto) -> None:
        if not (model.graph.node and model.graph.output):
            raise ModelError("The ONNX model is empty or corrupt. Export it again.")
        if any(tensor.data_location == TensorProto.EXTERNAL for tensor in _tensors(model)):
            raise ModelError(
                "The ONNX model refers to external data. Save it as one file, with its weights inside."
            )
        self.model = ModelProto()
        try:
            self.model.CopyFrom(inliner.inline_local_functions(model) if model.functions else model)
        except (RuntimeError, onnx.checker.ValidationError) as error:
            raise ModelError("The ONNX model's functions are corrupt. Export it again.") from error
        graph = self.model.graph
        self.classes = _classes(graph)
        _free_shapes(graph)
        if not any(each.domain in ("", "ai.onnx") for each in self.model.opset_import):
            self.model.opset_import.append(helper.make_opsetid("", OPSET))
        self._session = Session(self.model)
        self.inputs = {each.name: each.type.tensor_type for each in graph.input}
        self.outputs = {each.name: each.type.tensor_type.elem_type for each in graph.output}
        if not self.inputs or not all(tensor.elem_type for tensor in self.inputs.values()):
            raise ModelError("The ONNX model must take tensors. Export it with a tensor for its input.")

    def run(self, feed: Mapping[str, NDArray[Any]], outputs: Sequence[str]) -> list[NDArray[Any]]:
        """Each of these outputs as a matrix, from a matrix for each input."""
        typed = {}
        for name, x in feed.items():
            dtype = helper.tensor_dtype_to_np_dtype(self.inputs[name].elem_type)
            with np.errstate(over="ignore", invalid="ignore"):
                typed[name] = x.astype(dtype).reshape(self._shape(name, x.shape[1]))
        results = self._session.run(outputs, typed)
        if any(np.size(result) % len(x) for result in results):
            raise ModelError("The ONNX model gives no result for each row. Export it with a batch dimension.")
        return [np.reshape(result, (len(x), -1)) for result in results]

    def rewritten(self, g: Graph, inputs: Mapping[str, Features], output: str) -> Value | None:
        """The output in our own operators, which have SQL forms, or None if it has no such form."""
        try:
            return rewrite(g, self.model, inputs, output)
        except DataError:
            raise
        except (NotRewritable, ValueError, TypeError, LookupError):  # Or its tensors are no rows of features.
            return None

    def embedded(
        self, g: Graph, inputs: Mapping[str, Features], widths: Mapping[str, int]
    ) -> dict[str, Value]:
        """The outputs of these widths, from the graph's own nodes, which only onnxruntime runs."""
        model = self.model
        try:
            model = version_converter.convert_version(model, OPSET) if main_opset(model) < OPSET else model
        except (RuntimeError, version_converter.ConvertError, onnx.shape_inference.InferenceError) as error:
            raise ModelError(
                f"The ONNX model cannot move to opset {OPSET}. Export it at that opset."
            ) from error
        fed = {}
        for name, features in inputs.items():
            if self.inputs[name].elem_type == TensorProto.STRING:
                x = g.concat([g.inputs[feature.name] for feature in features if isinstance(feature, Raw)])
            else:
                x = g.cast(matrix(g, features), self.inputs[name].elem_type)
            fed[name] = g.node("Reshape", [x, np.array(self._shape(name, x.width), dtype=np.int64)])
        first = len(g.nodes)
        prefix = adopt(g, model, fed)
        for node in g.nodes[first:]:
            node.doc_string = FOREIGN
        outputs = {}
        for name, width in widths.items():
            result = Value(g, prefix + name, type=TensorProto.STRING)
            if self.outputs[name] != TensorProto.STRING:
                result = g.node("Cast", [result], to=TensorProto.DOUBLE)
            outputs[name] = g.node("Reshape", [result, np.array([-1, width], np.int64)], width, result.type)
        return outputs

    def _shape(self, name: str, width: int) -> list[int]:
        """The shape that an input wants, from rows of `width` values."""
        _, *rest = [each.dim_value for each in self.inputs[name].shape.dim] or [0, 0]
        return [-1, *rest] if all(rest) else [-1, width]


def _tensors(message: Any) -> Iterator[TensorProto]:
    """Every tensor within a message, in attributes, subgraphs and functions too."""
    for field, content in message.ListFields():
        if field.message_type is not None:
            for child in [content] if hasattr(content, "ListFields") else content:
                yield from [child] if isinstance(child, TensorProto) else _tensors(child)


def _classes(graph: GraphProto) -> list[Any]:
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels_"):
                return [text.decode() for text in attribute.strings] or list(attribute.ints)
    return next(
        (onnx.numpy_helper.to_array(x).tolist() for x in graph.initializer if x.name == "classes"), []
    )


def _free_shapes(graph: GraphProto) -> None:
    """Let any number of rows through, and unwrap a ZipMap's dictionaries."""
    constants = {each.name for each in graph.initializer}
    inputs = [each for each in graph.input if each.name not in constants]
    for each in inputs:
        for batch in each.type.tensor_type.shape.dim[:1]:
            batch.dim_param = "rows"
    graph.ClearField("input")
    graph.input.extend(inputs)
    graph.ClearField("value_info")
    zipped = set()
    for node in graph.node:
        if node.op_type == "ZipMap" or (node.op_type == "Identity" and node.input[0] in zipped):
            zipped.add(node.output[0])
            node.CopyFrom(make_node("Identity", node.input, node.output))
    for each in graph.output:
        if each.name in zipped:
            each.type.CopyFrom(helper.make_tensor_type_proto(TensorProto.FLOAT, None))
        each.type.tensor_type.ClearField("shape")
