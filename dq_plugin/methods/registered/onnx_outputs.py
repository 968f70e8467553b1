"""What the outputs of another tool's ONNX graph mean: which is the score, and which the label."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from onnx import TensorProto

from dq_plugin.conversion.foreign import Foreign
from dq_plugin.conversion.prediction import Prediction, above, of_probabilities
from dq_plugin.db.errors import ModelError
from dq_plugin.graph import Value
from dq_plugin.methods.registered.comparison import Matrix

FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)
_LABELS = (TensorProto.INT64, TensorProto.INT32, TensorProto.BOOL, TensorProto.STRING)
_INLIER_AND_OUTLIER = (1, -1)


class Outputs:
    """Read from the results of `run`, which gives some outputs for a few rows.

    Attributes:
        score, label: The names of the first output in floating point, and of the first that is a label.
        width: That of the score.
        classes: The values that the label takes.
    """

    def __init__(self, foreign: Foreign, run: Callable[[list[str]], list[NDArray[Any]]]) -> None:
        floats = [name for name, type in foreign.outputs.items() if type in FLOATS]
        others = [name for name, type in foreign.outputs.items() if type in _LABELS]
        if not floats:
            raise ModelError(
                "The ONNX model has no floating-point output to use as a score. Export its probabilities too."
            )
        scores, *labels = run([floats[0], *others[:1]])
        self.score, self.width = floats[0], scores.shape[1]
        finite = scores[np.isfinite(scores).all(axis=1)]
        if self.width > 1 and ((finite < -1e-4).any() or not np.allclose(finite.sum(axis=1), 1, atol=1e-3)):
            raise ModelError(
                f'Output "{self.score}" has {self.width} numbers a row that are not class probabilities. '
                "Export the model with one score, or with a final Softmax."
            )
        count = max(self.width, 2)
        classes = foreign.classes if len(foreign.classes) == count else list(range(count))
        # skl2onnx's outlier detectors give decision_function, which is negative for an outlier.
        self.is_detector = self.width == 1 and list(foreign.outputs) == ["label", "scores"]
        self.classes = list(_INLIER_AND_OUTLIER) if self.is_detector else classes
        is_label = labels and labels[0].shape[1] == 1 and set(labels[0].ravel().tolist()) <= set(self.classes)
        self.label = others[0] if is_label else None

    def prediction(self, scores: Value, label: Value | None) -> Prediction:
        """From the converted outputs. Without a converted label, the score decides."""
        if self.is_detector:
            prediction = Prediction("outlier detector", -scores, threshold=above(0.0))
        elif self.width > 1 or self.label:
            prediction = of_probabilities(scores, self.classes)
        else:
            return Prediction("regressor", scores)
        if label is None:
            return prediction
        return replace(prediction, choice=label.graph.lookup(label, self.classes))

    def answers(self, scores: NDArray[Any], labels: NDArray[Any] | None = None) -> tuple[Matrix, Any]:
        """From the original's outputs."""
        scores = scores.astype(np.float64)[:, -1 if self.width == 2 else 0 :]
        decisions = None
        if labels is not None:
            labels = labels.astype(np.int64) if labels.dtype == bool else labels
            positions = pd.Index(self.classes).get_indexer(labels.ravel())
            decisions = np.where(positions < 0, np.nan, positions)
        return -scores if self.is_detector else scores, decisions
