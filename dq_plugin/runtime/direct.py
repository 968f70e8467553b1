"""Run a stored graph as it is in onnxruntime. That starts at once, while a `Runner` is quicker by the row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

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

    def __call__(self, numbers: NDArray[Any], texts: pa.Array) -> NDArray[np.float64]:
        rows = numbers.shape[1]
        # Arrow's own conversion to numpy would load pandas.
        cells = np.array(texts.to_pylist(), dtype=object).reshape(-1, rows)
        columns = dict(zip(self._numbers + self._texts, [*numbers, *cells], strict=True))
        padded = np.minimum(np.arange(rows + -rows % VECTOR), rows - 1)
        results = [
            self._session.run(self._outputs, {name: x[some, None] for name, x in columns.items()})
            for some in np.split(padded, range(_ROWS, rows, _ROWS))
        ]
        return np.concatenate([np.hstack(parts, dtype=np.float64) for parts in results])[:rows]
