"""Register an ONNX graph."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from onnx import TensorProto

from dq_plugin.conversion.estimators import Prediction, of_probabilities
from dq_plugin.conversion.features import Raw
from dq_plugin.conversion.foreign import Foreign
from dq_plugin.db.errors import DataError, ModelError
from dq_plugin.graph import Graph, Value
from dq_plugin.methods.base import Fitted
from dq_plugin.methods.registered import base
from dq_plugin.methods.registered.base import Matrix, Registered
from dq_plugin.training.data import TrainingData
from dq_plugin.training.prepare import Request

TOLERANCE = 2e-5
"""The original most likely sums in float32, and we in doubles."""

_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)


class RegisteredGraph(Registered):
    def _request(self, request: Request) -> Request:
        self._foreign = Foreign(self.model)
        self._widths = {
            name: math.prod(dim.dim_value for dim in tensor.shape.dim[1:]) if tensor.shape.dim else 0
            for name, tensor in self._foreign.inputs.items()
        }
        named = set(self._widths.values()) == {1} and request.features is None
        features = (
            list(self._widths) if named else base.require_count(request.features, sum(self._widths.values()))
        )
        return replace(request, features=features)

    def _fit(self, data: TrainingData) -> Fitted:
        for unreadable in (each for each in data.asked if isinstance(each, DataError)):
            raise unreadable
        names = map(str, data.asked)
        columns = {
            name: [next(names) for _ in range(width or len(data.asked))]
            for name, width in self._widths.items()
        }
        self._check_types(data, columns)
        features = {name: [Raw(each) for each in group] for name, group in columns.items()}
        whole = [each for name, group in columns.items() if self._is_whole(name) for each in group]
        output = self._score_output()
        sample = data.sample(base.COMPARED_ROWS)
        # In two batches, which shows up a graph whose scores depend on the other rows.
        halves = [half for half in (sample[: len(sample) // 2], sample[len(sample) // 2 :]) if len(half)]
        theirs = np.concatenate([self._original(half, columns, output, whole) for half in halves])

        difference = ""
        for embed in (False, True):
            g = Graph(data.inputs)
            if embed:
                scores: Value | None = self._foreign.embedded(g, features, output, theirs.shape[1])
            else:
                scores = self._foreign.rewritten(g, features, output)
            if scores is None:
                continue
            for name in whole:
                # An integer input has no way to say "missing".
                scores = g.where(g.is_missing(g.inputs[name]), np.nan, scores)
            ours = base.converted(g, Prediction("regressor", scores), sample)
            difference = base.mismatch(ours, theirs, TOLERANCE) or ""
            if not difference:
                return self._fitted(g, self._prediction(scores, output, theirs), len(sample))
        raise base.refusal(difference)

    def _is_whole(self, name: str) -> bool:
        return self._foreign.inputs[name].elem_type not in (*_FLOATS, TensorProto.STRING)

    def _check_types(self, data: TrainingData, columns: Mapping[str, Sequence[str]]) -> None:
        found = {column.name: column for column in data.inputs}
        for name, group in columns.items():
            wants_text = self._foreign.inputs[name].elem_type == TensorProto.STRING
            for each in group:
                if found[each].is_text != wants_text:
                    wanted = "text" if wants_text else "a number"
                    raise DataError(
                        f'The model reads "{each}" as {wanted}, but it is {found[each].type}. '
                        "Cast it in a view."
                    )

    def _score_output(self) -> str:
        """The first output in floating point: converters put only a label before it."""
        for output in self._foreign.model.graph.output:
            if output.type.tensor_type.elem_type in _FLOATS:
                return str(output.name)
        raise ModelError(
            "The ONNX model has no floating-point output to use as a score. Export its probabilities too."
        )

    def _original(
        self, rows: pa.Table, columns: Mapping[str, Sequence[str]], output: str, whole: Sequence[str]
    ) -> Matrix:
        feed = {
            name: np.column_stack([rows[each].to_numpy() for each in group])
            for name, group in columns.items()
        }
        scores = self._foreign.run(feed, output).astype(np.float64)
        for name in whole:
            scores[np.isnan(rows[name].to_numpy())] = np.nan
        return scores

    def _prediction(self, scores: Value, output: str, theirs: Matrix) -> Prediction:
        if scores.width > 1:
            finite = theirs[np.isfinite(theirs).all(axis=1)]
            if (finite < -1e-4).any() or not np.allclose(finite.sum(axis=1), 1, atol=1e-3):
                raise ModelError(
                    f'Output "{output}" has {scores.width} numbers a row that are not class probabilities. '
                    "Export the model with one score, or with a final Softmax."
                )
            classes = self._foreign.classes
            return of_probabilities(scores, classes if len(classes) == scores.width else range(scores.width))
        if [each.name for each in self._foreign.model.graph.output] == ["label", "scores"]:
            # skl2onnx's outlier detectors give decision_function, which is negative for an outlier.
            return Prediction("outlier detector", -scores, threshold=0.0)
        return Prediction("regressor", scores)
