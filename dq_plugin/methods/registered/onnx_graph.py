"""Register an ONNX graph."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from onnx import TensorProto

from dq_plugin.conversion.features import Features, Raw, truncated
from dq_plugin.conversion.foreign import Foreign
from dq_plugin.conversion.prediction import Prediction
from dq_plugin.db.errors import DataError, ModelError
from dq_plugin.graph import Graph, Value
from dq_plugin.graph.signature import MISSING_TEXT, Input
from dq_plugin.methods.base import Fitted
from dq_plugin.methods.registered import base, rows
from dq_plugin.methods.registered.base import Registered
from dq_plugin.methods.registered.categories import require_known_categories
from dq_plugin.methods.registered.comparison import Answers, Comparison, Disagreement
from dq_plugin.methods.registered.onnx_outputs import FLOATS, Outputs
from dq_plugin.training.data import TrainingData

TOLERANCE = 2e-5
"""The original most likely sums in float32, and we in doubles."""

_TRIED_ALONE = 20
"""How many single rows are tried, if the graph refuses the sample as a whole."""


class RegisteredGraph(Registered):
    def _features(self, given: Sequence[str] | None, columns: Collection[str]) -> Sequence[str]:
        self._foreign = Foreign(self.model)
        self._widths = {
            name: math.prod(dim.dim_value for dim in tensor.shape.dim[1:]) if tensor.shape.dim else 0
            for name, tensor in self._foreign.inputs.items()
        }
        if given is None and set(self._widths.values()) == {1}:
            return list(self._widths)
        return base.require_count(given, sum(self._widths.values()))

    def _convert(self, data: TrainingData) -> Fitted:
        asked, self._columns = iter(self._asked(data)), {}
        for name, width in self._widths.items():
            self._columns[name] = [next(asked) for _ in range(width or len(data.asked))]
            for column in self._columns[name]:
                require_type(column, is_text=self._foreign.inputs[name].elem_type == TensorProto.STRING)
        sample = rows.sample(data)
        outputs = Outputs(self._foreign, partial(self._first_results, data, sample))
        for prediction in self._conversions(data, sample, outputs):
            require_known_categories(data, prediction.value.graph, sample)
            try:
                comparison = Comparison(data, sample, prediction, partial(self._original, outputs), TOLERANCE)
                return self._fitted(data, comparison.decided(forgive_rounding=False), comparison.count)
            except Disagreement as disagreement:
                difference = disagreement
        raise base.refusal(
            difference, "Export a graph that scores each row by itself, the same way every time."
        )

    def _asked(self, data: TrainingData) -> list[Input]:
        for unreadable in (each for each in data.asked if isinstance(each, DataError)):
            raise unreadable
        found = {column.name: column for column in data.inputs}
        return [found[str(name)] for name in data.asked]

    def _first_results(self, data: TrainingData, sample: pd.DataFrame, outputs: Sequence[str]) -> list[Any]:
        """The outputs for the first rows that the graph takes."""
        for chosen in (sample, sample.dropna(), *(sample[i : i + 1] for i in range(_TRIED_ALONE))):
            try:
                if len(chosen):
                    return self._run(chosen, outputs)
            except ModelError as refusal:
                problem = refusal
        raise ModelError(f'The model cannot score the rows of "{data.table}". {problem}')

    def _conversions(
        self, data: TrainingData, sample: pd.DataFrame, outputs: Outputs
    ) -> Iterator[Prediction]:
        """In our own operators, which have SQL forms, and then as the graph's own nodes."""
        g = Graph(data.inputs)
        features = self._inputs(g, sample)
        if scores := self._foreign.rewritten(g, features, outputs.score):
            label = self._foreign.rewritten(g, features, outputs.label) if outputs.label else None
            yield outputs.prediction(self._unless_null(g, scores), label)
        g = Graph(data.inputs)
        widths = {outputs.score: outputs.width} | ({outputs.label: 1} if outputs.label else {})
        found = self._foreign.embedded(g, self._inputs(g, sample), widths)
        yield outputs.prediction(self._unless_null(g, found[outputs.score]), found.get(outputs.label or ""))

    def _inputs(self, g: Graph, sample: pd.DataFrame) -> Mapping[str, Features]:
        found: dict[str, Features] = {}
        for name, columns in self._columns.items():
            is_whole = self._is_whole(name)
            found[name] = [
                truncated(g, [Raw(x.name)])[0]
                if is_whole and sample[x.name].dtype.kind == "f"
                else Raw(x.name, np.int64 if is_whole else np.float64)
                for x in columns
            ]
        return found

    def _is_whole(self, name: str) -> bool:
        return self._foreign.inputs[name].elem_type not in (*FLOATS, TensorProto.STRING)

    def _whole_columns(self) -> list[str]:
        return [x.name for name, columns in self._columns.items() if self._is_whole(name) for x in columns]

    def _unless_null(self, g: Graph, scores: Value) -> Value:
        """An integer input has no way to say that it is missing, or infinite."""
        for x in (g.inputs[name] for name in self._whole_columns()):
            scores = g.unless_missing(x if x.is_text else x - x, scores)
        return scores

    def _run(self, frame: pd.DataFrame, outputs: Sequence[str]) -> list[Any]:
        def fed(column: Input, is_whole: bool) -> Any:
            cells = frame[column.name]
            if column.is_text:
                return cells.astype(object).fillna(MISSING_TEXT).to_numpy(object)
            with np.errstate(invalid="ignore"):
                return np.nan_to_num(cells).astype(np.int64) if is_whole else cells.to_numpy(np.float64)

        feed = {
            name: np.column_stack([fed(column, self._is_whole(name)) for column in columns])
            for name, columns in self._columns.items()
        }
        return self._foreign.run(feed, outputs)

    def _original(self, outputs: Outputs, frame: pd.DataFrame) -> Answers:
        scores, chosen = outputs.answers(*self._run(frame, [outputs.score, *filter(None, [outputs.label])]))
        scores[~np.isfinite(frame[self._whole_columns()].to_numpy(float)).all(axis=1)] = np.nan
        return scores, chosen


def require_type(column: Input, *, is_text: bool) -> None:
    if column.is_text != is_text:
        wanted = "text" if is_text else "a number"
        raise DataError(
            f'The model reads "{column.name}" as {wanted}, but it is {column.type}. Cast it in a view.'
        )
