"""Run a graph on batches of rows, giving each node to the library that is quickest at it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper

from dq_plugin.graph.nodes import attributes, is_foreign, needed, reads
from dq_plugin.runtime.sessions import VECTOR, Session
from dq_plugin.runtime.trees import Kernel, large_forest, plan_trees

Matrix = NDArray[np.float64]
_Tensors = dict[str, Any]
_Step = Callable[[_Tensors], None]

_NUMBERS, _TEXTS = "_dq_numbers", "_dq_texts"

BATCH_ROWS = 2048


class Runner:
    """Computes some of a graph's outputs. It is safe to call from many threads.

    With `kernels`, forests and text look-ups run in numba, between onnxruntime sessions for the nodes
    around them. Without, all but SHAP values runs in onnxruntime.
    """

    def __init__(self, model: ModelProto, outputs: Sequence[str], *, kernels: bool) -> None:
        self._model, self._outputs = model, outputs
        self._types = {x.name: x.type.tensor_type.elem_type for x in model.graph.input}
        self._texts = _positions([name for name, type in self._types.items() if type == TensorProto.STRING])
        self._numbers = _positions([name for name in self._types if name not in self._texts])
        self._steps: list[_Step] = []

        nodes, trees = plan_trees(needed(model.graph.node, outputs), model.graph.initializer, scores=kernels)
        nodes = needed(nodes, outputs)
        if kernels:
            nodes = self._plan_lookups(self._plan_matrices(nodes))
        wanted = reads(*nodes)
        self._plan_columns(_NUMBERS, self._numbers, wanted)
        self._plan_columns(_TEXTS, self._texts, wanted)
        self._plan_stages(nodes, trees)
        del self._model

    def __call__(self, numbers: Matrix, texts: pa.Array) -> list[NDArray[Any]]:
        """Take the number inputs as a matrix, and the text inputs row after row in one array."""
        rows = len(numbers)
        if rows % VECTOR:
            padded = np.minimum(np.arange(rows + -rows % VECTOR), rows - 1)
            cells = np.arange(len(texts)).reshape(rows, -1)[padded]
            numbers, texts = numbers[padded], texts.take(cells.ravel())
        tensors: _Tensors = {_NUMBERS: numbers, _TEXTS: texts}
        for step in self._steps:
            step(tensors)
        return [tensors[name][:rows] for name in self._outputs]

    def on_table(self, table: pa.Table) -> dict[str, Matrix]:
        """The outputs, as doubles, for a table that holds the graph's values of its inputs."""
        results = []
        for start in range(0, max(len(table), 1), BATCH_ROWS):
            batch = table.slice(start, BATCH_ROWS)
            numbers = np.empty((len(batch), len(self._numbers)))
            for name, position in self._numbers.items():
                numbers[:, position] = batch[name].to_numpy()
            chunks = [chunk.cast(pa.string()) for name in self._texts for chunk in batch[name].chunks]
            by_row = np.arange(len(self._texts) * len(batch)).reshape(len(self._texts), len(batch)).T.ravel()
            results.append(self(numbers, pa.chunked_array(chunks, pa.string()).combine_chunks().take(by_row)))
        columns = zip(self._outputs, zip(*results, strict=True), strict=True)
        return {name: np.concatenate(parts, dtype=np.float64) for name, parts in columns}

    def _plan_matrices(self, nodes: list[NodeProto]) -> list[NodeProto]:
        """Take a concatenation of inputs straight from the batch, which already is one."""
        rest = []
        for node in nodes:
            if node.op_type == "Concat" and not is_foreign(node) and reads(node) <= self._numbers.keys():
                take = partial(np.take, indices=np.array([self._numbers[x] for x in node.input]), axis=1)
                is_whole = list(node.input) == list(self._numbers)
                self._add(node.output[0], _NUMBERS, np.asarray if is_whole else take)
            else:
                rest.append(node)
        return rest

    def _plan_lookups(self, nodes: list[NodeProto]) -> list[NodeProto]:
        """Look text up in Arrow's buffers. onnxruntime would first make a Python object of each value."""

        def is_lookup(node: NodeProto) -> bool:
            return node.op_type == "LabelEncoder" and not is_foreign(node) and node.input[0] in self._texts

        if lookups := list(filter(is_lookup, nodes)):
            from dq_plugin.runtime.lookups import TextLookups

            names = [node.output[0] for node in lookups]
            keys = [
                (self._texts[node.input[0]], attributes(node)["keys_tensor"].tolist()) for node in lookups
            ]
            search = TextLookups(keys, len(self._texts))
            self._types |= dict.fromkeys(names, TensorProto.DOUBLE)
            self._steps.append(
                lambda tensors: tensors.update(zip(names, search(tensors[_TEXTS]), strict=True))
            )
        return [node for node in nodes if not is_lookup(node)]

    def _plan_columns(self, source: str, positions: Mapping[str, int], wanted: set[str]) -> None:
        """Split off the inputs that are still read one by one."""
        names = [name for name in positions if name in wanted]
        chosen = [positions[name] for name in names]

        def step(tensors: _Tensors) -> None:
            cells = tensors[source] if source == _NUMBERS else tensors[source].to_numpy(zero_copy_only=False)
            columns = np.ascontiguousarray(cells.reshape(-1, len(positions)).T[chosen])
            tensors.update(zip(names, columns[:, :, None], strict=True))

        if names:
            self._steps.append(step)

    def _plan_stages(self, nodes: list[NodeProto], kernels: Mapping[str, Callable[[], Kernel]]) -> None:
        """Alternate sessions and forests. A node runs in the first stage that has its inputs."""
        ready: dict[str, int] = {}
        sessions: dict[int, list[NodeProto]] = defaultdict(list)
        forests: dict[int, list[NodeProto]] = defaultdict(list)
        last_read = dict.fromkeys(self._outputs, np.inf)
        for node in nodes:
            stage = max((ready.get(name, 0) for name in reads(node)), default=0)
            if node.output[0] in kernels:
                forests[stage].append(node)
                stage += 1
            else:
                sessions[stage].append(node)
            ready |= dict.fromkeys(node.output, stage)
            last_read |= {name: max(stage, last_read.get(name, 0)) for name in reads(node)}

        for stage in sorted({*sessions, *forests}):
            written = [name for node in sessions[stage] for name in node.output]
            if outputs := [name for name in written if last_read.get(name, 0) > stage]:
                self._plan_session(sessions[stage], outputs)
            for node in forests[stage]:
                self._add(node.output[0], node.input[0], kernels[node.output[0]]())

    def _plan_session(self, nodes: list[NodeProto], outputs: list[str]) -> None:
        read = reads(*nodes)
        inputs = [name for name in self._types if name in read]
        graph = helper.make_graph(
            nodes,
            "stage",
            [helper.make_tensor_value_info(name, self._types[name], None) for name in inputs],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            [constant for constant in self._model.graph.initializer if constant.name in read],
        )
        opsets, version = self._model.opset_import, self._model.ir_version
        session = Session(helper.make_model(graph, opset_imports=opsets, ir_version=version))
        for name, type in session.types.items():
            self._types[name] = TensorProto.DataType.Value(type[len("tensor(") : -1].upper())

        def step(tensors: _Tensors) -> None:
            results = session.run(outputs, {name: tensors[name] for name in inputs})
            tensors.update(zip(outputs, results, strict=True))

        self._steps.append(step)

    def _add(self, output: str, source: str, function: Callable[[Matrix], Matrix]) -> None:
        self._types[output] = TensorProto.DOUBLE
        self._steps.append(lambda tensors: tensors.update({output: function(tensors[source])}))


def evaluate(model: ModelProto, table: pa.Table, outputs: Sequence[str] = ()) -> dict[str, Matrix]:
    """Run a graph, for all its outputs by default, on a table that holds its values of the inputs."""
    kernels = len(table) > BATCH_ROWS and any(map(large_forest, model.graph.node))
    return Runner(model, outputs or [x.name for x in model.graph.output], kernels=kernels).on_table(table)


def _positions(names: Sequence[str]) -> dict[str, int]:
    return {name: position for position, name in enumerate(names)}
