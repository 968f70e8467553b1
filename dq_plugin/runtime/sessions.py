"""The one place that starts onnxruntime."""

from typing import Any

import onnxruntime
from onnx import ModelProto


def start_session(model: ModelProto) -> Any:
    """A session that works on the calling thread alone, as DuckDB's threads share the cores already."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    # Fusions may round differently, and they take long to search for in a large graph.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # A memory plan is kept for each number of rows, which a filter makes different at every call.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
