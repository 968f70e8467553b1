"""Run a stored graph as it is in onnxruntime. That starts at once, while a `Runner` is quicker by the row."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dq_plugin.runtime.batches import Batch
from dq_plugin.runtime.sessions import VECTOR, Session

_ROWS = 32 * VECTOR
"""So many run at once, as a graph may have a column for each split on a set of categories."""


class Direct:
    """Takes and gives what a `Runner` does, bit for bit, without loading onnx or numba."""

    def __init__(self, graph: bytes, outputs: Sequence[str]) -> None:
        self._session, self._outputs = Session(graph), outputs
        self._texts = [name for name, type in self._session.inputs.items() if type == "tensor(string)"]
        self._numbers = [name for name in self._session.inputs if name not in self._texts]

    @property
    def is_complete(self) -> bool:
        """Whether onnxruntime has all the outputs. It lacks the SHAP values of trees."""
        return self._session.types.keys() >= set(self._outputs)

    def __call__(self, batch: Batch) -> NDArray[np.float64]:
        batch.require(len(self._numbers), len(self._texts))
        rows = batch.rows
        columns = {name: batch.number(i) for i, name in enumerate(self._numbers)}
        columns |= {name: batch.text(i) for i, name in enumerate(self._texts)}
        padded = np.minimum(np.arange(rows + -rows % VECTOR), rows - 1)
        results = [
            self._session.run(self._outputs, {name: x[some, None] for name, x in columns.items()})
            for some in np.split(padded, range(_ROWS, rows, _ROWS))
        ]
        return np.concatenate([np.hstack(parts, dtype=np.float64) for parts in results])[:rows]
