"""What the outputs of another tool's ONNX graph mean: which is the score, and which the label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from onnx import TensorProto

from dq_plugin.conversion.foreign import Foreign
from dq_plugin.conversion.prediction import Prediction, above, of_probabilities
from dq_plugin.db.errors import ModelError
from dq_plugin.graph import Value
from dq_plugin.methods.registered.comparison import Answers

FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)
_LABELS = (TensorProto.INT64, TensorProto.INT32, TensorProto.BOOL, TensorProto.STRING)
_INLIER_AND_OUTLIER = (1, -1)


@dataclass(frozen=True)
class Outputs:
    """The names of the score and the label, the score's width, and the values that the label takes."""

    score: str
    width: int
    label: str | None
    classes: Sequence[Any]
    is_detector: bool

    @staticmethod
    def candidates(foreign: Foreign) -> list[str]:
        """The first output in floating point, and the first that may be a label."""
        scores, labels = (
            [x for x, type in foreign.outputs.items() if type in of] for of in (FLOATS, _LABELS)
        )
        if not scores:
            raise ModelError(
                "The ONNX model has no floating-point output to use as a score. Export its probabilities too."
            )
        return [scores[0], *labels[:1]]

    @classmethod
    def of(cls, foreign: Foreign, results: Sequence[NDArray[Any]]) -> Self:
        """Read them from the candidates' results on some rows."""
        (score, *label), (scores, *labels) = cls.candidates(foreign), results
        width = scores.shape[1]
        finite = scores[np.isfinite(scores).all(axis=1)]
        if width > 1 and ((finite < -1e-4).any() or not np.allclose(finite.sum(axis=1), 1, atol=1e-3)):
            raise ModelError(
                f'Output "{score}" has {width} numbers a row that are not class probabilities. '
                "Export the model with one score, or with a final Softmax."
            )
        count = max(width, 2)
        classes = foreign.classes if len(foreign.classes) == count else list(range(count))
        # skl2onnx's outlier detectors give decision_function, which is negative for an outlier.
        is_detector = width == 1 and list(foreign.outputs) == ["label", "scores"]
        classes = list(_INLIER_AND_OUTLIER) if is_detector else classes
        is_label = labels and labels[0].shape[1] == 1 and set(labels[0].ravel().tolist()) <= set(classes)
        return cls(score, width, label[0] if is_label else None, classes, is_detector)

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

    def answers(self, scores: NDArray[Any], labels: NDArray[Any] | None = None) -> Answers:
        """From the original's outputs."""
        scores = scores.astype(np.float64)[:, -1 if self.width == 2 else 0 :]
        decisions = None
        if labels is not None:
            labels = labels.astype(np.int64) if labels.dtype == bool else labels
            positions = pd.Index(self.classes).get_indexer(labels.ravel())
            decisions = np.where(positions < 0, np.nan, positions)
        return Answers(-scores if self.is_detector else scores, decisions)
