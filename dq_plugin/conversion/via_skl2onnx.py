"""Estimators that we have no converter for, by way of skl2onnx."""

import copy
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from dq_plugin.conversion.features import Feature
from dq_plugin.conversion.foreign import Foreign
from dq_plugin.db.errors import ModelError
from dq_plugin.db.wording import cause
from dq_plugin.graph import Graph, Value
from dq_plugin.graph.builder import OPSET


def convert(g: Graph, estimator: Any, features: Sequence[Feature], method: str) -> Value:
    """What one of the estimator's methods gives: in doubles if onnxruntime can, and else in float32."""
    from skl2onnx import to_onnx

    if method == "predict_proba":
        # Only the probabilities are used, and skl2onnx cannot write labels of true and false.
        estimator = copy.deepcopy(estimator)
        for each in (estimator, *getattr(estimator, "estimators_", ())):
            if "classes_" in getattr(each, "__dict__", ()) and each.classes_.dtype == bool:
                each.classes_ = each.classes_.astype(np.int64)
    options = {id(estimator): {"zipmap": False}} if method == "predict_proba" else None
    for precision in (np.float64, np.float32):
        example = np.random.default_rng(0).normal(size=(20, len(features))).astype(precision)
        try:
            with warnings.catch_warnings(action="ignore"):
                model = to_onnx(
                    estimator, example, options=options, target_opset={"": OPSET, "ai.onnx.ml": 3}
                )
            foreign = Foreign(model)
            # Converters give a label first, and the scores last.
            name, output = model.graph.input[0].name, model.graph.output[-1].name
            width = foreign.run({name: example}, output).shape[1]
        except Exception as error:  # Converters raise whatever they meet.
            failure = error
        else:
            return foreign.rewritten(g, {name: features}, output) or foreign.embedded(
                g, {name: features}, output, width
            )
    raise ModelError(
        f"skl2onnx cannot convert {type(estimator).__name__}: {cause(failure)}\n"
        "Convert the model with its own library's ONNX converter, and register that."
    ) from failure
