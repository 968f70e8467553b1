"""What registering any model takes: its outputs as view columns, and proof that they equal the original's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dq_plugin.catalog import Kind
from dq_plugin.conversion.estimators import Prediction
from dq_plugin.db.errors import ModelError
from dq_plugin.graph import Graph
from dq_plugin.graph.signature import Input
from dq_plugin.methods.base import Fitted, RecordMethod
from dq_plugin.runtime.runner import evaluate
from dq_plugin.training.prepare import Needs

COMPARED_ROWS = 2000

Matrix = NDArray[np.float64]
_KINDS: dict[str, Kind] = {
    "classifier": "probability",
    "regressor": "prediction",
    "outlier detector": "anomaly",
}


class Registered(RecordMethod):
    """A model that was fitted elsewhere."""

    name = "registered"
    needs = Needs(given_inputs=True)

    def __init__(self, model: Any, threshold: float | None = None) -> None:
        self.model = model
        self.threshold = threshold

    def _settings(self) -> dict[str, Any]:
        return {"model": type(self.model).__name__, "threshold": self.threshold}

    def _fitted(self, g: Graph, prediction: Prediction, compared: int) -> Fitted:
        value = prediction.value
        figures: dict[str, object] = {"kind": prediction.kind, "rows_compared": compared}
        if value.width == 1:
            g.output("dq_score", value)
            figures |= {"scores_class": str(prediction.classes[1])} if len(prediction.classes) == 2 else {}
        elif prediction.kind == "classifier":
            labels = [str(each) for each in prediction.classes]
            failed = g.is_missing(g.sum(value))
            score = g.where(failed, np.nan, g.max(value))
            g.output("dq_score", score)
            g.output("dq_flag", score < (self.threshold or 0), "flag")
            # Of classes that tie but for rounding, the first leads, as in scikit-learn.
            leader = g.argmax(g.cast(value >= score - 1e-12))
            g.output("dq_class", g.where(failed, -1, leader), "label", labels)
            g.output("dq_probabilities", value, "map", labels)
        else:
            raise ModelError(f"The model predicts {value.width} targets. Fit one model for each.")
        g.drop_unread_inputs()
        g.columns = tuple(_as_read(column, g) for column in g.columns)
        return Fitted(
            g,
            figures,
            threshold=prediction.threshold,
            kind="class" if value.width > 1 else _KINDS[prediction.kind],
        )


def _as_read(column: Input, g: Graph) -> Input:
    return replace(column, categorical=column.categorical or column.name in g.unseen)


def converted(g: Graph, prediction: Prediction, sample: pa.Table) -> Matrix:
    return evaluate(g.model({"dq_score": prediction.value}), sample)["dq_score"]


def mismatch(ours: Matrix, theirs: Matrix, tolerance: float) -> str | None:
    """How the converted scores differ from the original's, if they do. Large scores may differ more."""
    if ours.shape != theirs.shape:
        return f"it gives {ours.shape[1]} numbers a row, and the original {theirs.shape[1]}"
    scale = max(1.0, float(np.abs(theirs[np.isfinite(theirs)]).mean())) if np.isfinite(theirs).any() else 1.0
    wrong = ~np.isclose(ours, theirs, rtol=tolerance, atol=tolerance * scale, equal_nan=True)
    if not wrong.any():
        return None
    first = tuple(np.argwhere(wrong)[0])
    return (
        f"{wrong.any(axis=1).sum():,} of {len(ours):,} rows differ, "
        f"such as {ours[first]:.9g} for the original's {theirs[first]:.9g}"
    )


def refusal(difference: str) -> ModelError:
    return ModelError(
        f"The converted model does not match the original: {difference}. Nothing was stored.\n"
        "Replace the steps that are customised or depend on other rows, and register it again."
    )


def require_count(features: Sequence[str] | None, count: int) -> Sequence[str]:
    """The columns for a model that does not know their names."""
    if features is None or (count and len(features) != count):
        given = "" if features is None else f", not {len(features)}"
        raise ModelError(
            f"The model takes {count or 'its'} unnamed columns{given}. Name them in order with --features."
        )
    return features
