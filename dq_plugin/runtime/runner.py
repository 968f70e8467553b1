"""Run a graph on batches of rows, giving each node to the library that is quickest at it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from dq_plugin.graph.nodes import element_type, make_node, needed, reads
from dq_plugin.runtime.batches import Batch
from dq_plugin.runtime.sessions import VECTOR, Session
from dq_plugin.runtime.trees import Kernel, is_large_forest, plan_forests, plan_shapley

Matrix = NDArray[np.float64]
_Tensors = dict[str, Any]
_Step = Callable[[_Tensors], None]

_BATCH, _RESULT = "_dq_batch", "_dq_result"

BATCH_ROWS = 2048


class Runner:
    """Computes some of a graph's outputs. It is safe to call from many threads.

    With `kernels`, a `Program` runs all the nodes that it can, which for most models is all. The others run
    in onnxruntime, between the kernels of any forests among them. SHAP values always have a kernel.
    """

    def __init__(self, model: ModelProto, outputs: Sequence[str], *, kernels: bool) -> None:
        widths = {x.name: x.type.tensor_type.shape.dim[1].dim_value for x in model.graph.output}
        self._model, self._outputs = model, _spans({name: widths[name] for name in outputs})
        self._types = {x.name: x.type.tensor_type.elem_type for x in model.graph.input}
        self._texts = _positions([name for name, type in self._types.items() if type == TensorProto.STRING])
        self._numbers = _positions([name for name in self._types if name not in self._texts])
        self._steps: list[_Step] = []
        self._program: Callable[[Batch], Matrix] | None = None

        nodes = needed(model.graph.node, outputs)
        nodes += [make_node("Cast", [x], [f"{_RESULT} {x}"], to=TensorProto.DOUBLE) for x in outputs]
        nodes.append(make_node("Concat", [f"{_RESULT} {x}" for x in outputs], [_RESULT], axis=1))
        constants = {x.name: x for x in model.graph.initializer}
        nodes, own = plan_shapley(nodes, constants)
        nodes = needed(nodes, [_RESULT])
        if kernels:
            nodes = self._plan_program(nodes, constants)
            own |= plan_forests(nodes)
        if nodes:
            self._plan_inputs(reads(*nodes))
            self._plan_stages(nodes, own)
        del self._model

    def __call__(self, batch: Batch) -> Matrix:
        """For each row, all the outputs side by side."""
        batch.require(len(self._numbers), len(self._texts))
        if self._program:
            return self._program(batch)
        tensors: _Tensors = {_BATCH: batch}
        for step in self._steps:
            step(tensors)
        result: Matrix = tensors[_RESULT][: batch.rows]
        return result

    def on_table(self, table: pa.Table) -> dict[str, Matrix]:
        """The outputs, as doubles, for a table that holds the graph's values of its inputs."""
        results = []
        for start in range(0, max(len(table), 1), BATCH_ROWS):
            some = table.slice(start, BATCH_ROWS)
            sides = ([some[name].combine_chunks() for name in side] for side in (self._numbers, self._texts))
            results.append(self(Batch.of_arrow(len(some), *sides)))
        return {name: np.concatenate([x[:, span] for x in results]) for name, span in self._outputs.items()}

    def _plan_program(self, nodes: list[NodeProto], constants: Mapping[str, TensorProto]) -> list[NodeProto]:
        """Returns the nodes that are left."""
        # On first use, as numba takes long to load.
        from dq_plugin.runtime.operators import translate
        from dq_plugin.runtime.program import Column, Program

        inputs, read = np.array([Column() for _ in self._numbers]), reads(*nodes)
        cells = {name: numpy_helper.to_array(x) for name, x in constants.items() if name in read}
        cells |= {name: inputs[i : i + 1] for name, i in self._numbers.items()}
        left = translate(nodes, cells, self._texts)
        wanted = reads(*left) | {_RESULT}
        done = [node for node in nodes if node.output[0] in cells]
        for node in done:
            self._types[node.output[0]] = element_type(node, self._types)
        spans = _spans({name: len(cells[name]) for (name,) in (x.output for x in done) if name in wanted})
        types = {name: helper.tensor_dtype_to_np_dtype(self._types[name]) for name in spans}

        def step(tensors: _Tensors) -> None:
            found = _padded(program(tensors[_BATCH]))
            with np.errstate(invalid="ignore"):
                tensors |= {name: np.ascontiguousarray(found[:, spans[name]], types[name]) for name in spans}

        program = Program(list(inputs), [cell for name in spans for cell in cells[name]])
        if not left:
            self._program = program
        elif spans:
            self._steps.append(step)
        return left

    def _plan_inputs(self, wanted: set[str]) -> None:
        """Read the inputs that onnxruntime needs."""
        sides = (Batch.number, self._numbers), (Batch.text, self._texts)
        inputs = [(name, read, i) for read, side in sides for name, i in side.items() if name in wanted]

        def step(tensors: _Tensors) -> None:
            tensors |= {name: _padded(read(tensors[_BATCH], i)[:, None]) for name, read, i in inputs}

        self._steps.append(step)

    def _plan_stages(self, nodes: list[NodeProto], kernels: Mapping[str, Kernel]) -> None:
        """Alternate sessions and kernels. A node runs in the first stage that has its inputs."""
        ready: dict[str, int] = {}
        sessions: dict[int, list[NodeProto]] = defaultdict(list)
        others: dict[int, list[NodeProto]] = defaultdict(list)
        last_read = {_RESULT: np.inf}
        for node in nodes:
            stage = max((ready.get(name, 0) for name in reads(node)), default=0)
            if node.output[0] in kernels:
                others[stage].append(node)
                stage += 1
            else:
                sessions[stage].append(node)
            ready |= dict.fromkeys(node.output, stage)
            last_read |= {name: max(stage, last_read.get(name, 0)) for name in reads(node)}

        for stage in sorted({*sessions, *others}):
            written = [name for node in sessions[stage] for name in node.output]
            if outputs := [name for name in written if last_read.get(name, 0) > stage]:
                self._plan_session(sessions[stage], outputs)
            for node in others[stage]:
                self._add(node.output[0], node.input[0], kernels[node.output[0]])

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
    kernels = len(table) > BATCH_ROWS and any(map(is_large_forest, model.graph.node))
    return Runner(model, outputs or [x.name for x in model.graph.output], kernels=kernels).on_table(table)


def _padded(x: NDArray[Any]) -> NDArray[Any]:
    return np.pad(x, [(0, -len(x) % VECTOR), (0, 0)], "edge") if len(x) % VECTOR else x


def _positions(names: Sequence[str]) -> dict[str, int]:
    return {name: position for position, name in enumerate(names)}


def _spans(widths: Mapping[str, int]) -> dict[str, slice]:
    """The columns of each tensor, when they stand side by side."""
    ends = pairwise(accumulate(widths.values(), initial=0))
    return {name: slice(*span) for name, span in zip(widths, ends, strict=True)}
