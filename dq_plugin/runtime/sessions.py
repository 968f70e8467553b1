"""The one place that starts onnxruntime, and that words its errors."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import onnxruntime

from dq_plugin.db.errors import ModelError
from dq_plugin.db.wording import cause

if TYPE_CHECKING:
    from onnx import ModelProto

VECTOR = 8
"""Batches are padded to whole vectors of doubles. onnxruntime rounds `exp` and its kin differently in the
remainder, so equal rows would get unequal scores, and break the ties that a Gini counts."""

_INTERNALS = re.compile(
    r"Non-zero status code returned while running | Name:'.*?' Status Message"
    r"|\S+\.(cc|h):\d+ (.*?onnxruntime::.*?\)( const)?( \[with .*?\])? )?"
)
"""Where in its C++ source an error arose."""


class Session:
    """Runs a graph on the calling thread alone, as DuckDB's threads share the cores already.

    Attributes:
        inputs, types: Each input's and each output's type, such as `tensor(double)`.
    """

    def __init__(self, model: "ModelProto | bytes") -> None:
        content = model if isinstance(model, bytes) else model.SerializeToString()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        # Fusions may round differently, and they take long to search for in a large graph.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # A memory plan is kept for each number of rows, which a filter makes different at every call.
        options.enable_mem_pattern = False
        with _worded("cannot load", "Export the model again, with standard operators."):
            self._session = onnxruntime.InferenceSession(
                content, options, providers=["CPUExecutionProvider"], enable_fallback=False
            )
        self.inputs: dict[str, str] = {each.name: each.type for each in self._session.get_inputs()}
        self.types: dict[str, str] = {output.name: output.type for output in self._session.get_outputs()}

    def run(self, outputs: Sequence[str] | None, feed: Mapping[str, Any]) -> list[Any]:
        with _worded("cannot score a row", "Filter out such rows, or export a model that accepts them."):
            return list(self._session.run(outputs, feed))


@contextmanager
def _worded(failure: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime's errors have no base of their own.
        reason = cause(_INTERNALS.sub("", str(error))).rstrip(".")
        raise ModelError(f"The model's ONNX graph {failure}: {reason}.\n{remedy}") from None
