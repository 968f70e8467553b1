"""What registering any model takes: its score and its decision as view columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dq_plugin.catalog import Kind
from dq_plugin.conversion.prediction import Prediction
from dq_plugin.db.errors import ModelError
from dq_plugin.methods.base import Fitted, RecordMethod
from dq_plugin.methods.registered.comparison import Disagreement
from dq_plugin.training.prepare import Needs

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

    def _fitted(self, prediction: Prediction, compared: int) -> Fitted:
        g, value, decision = prediction.value.graph, prediction.value, prediction.decision()
        figures: dict[str, object] = {"kind": prediction.kind, "rows_compared": compared}
        if value.width == 1:
            g.output("dq_score", value)
            if decision and prediction.choice and self.threshold is None:
                g.output("dq_flag", decision > 0, "flag")
            if len(prediction.classes) == 2:
                figures["scores_class"] = str(prediction.classes[1])
        elif decision:
            labels = [str(each) for each in prediction.classes]
            score = g.unless_missing(g.sum(value), g.max(value))
            g.output("dq_score", score)
            g.output("dq_flag", score < (self.threshold or 0), "flag")
            g.output("dq_class", g.fill(decision, -1), "label", labels)
            g.output("dq_probabilities", value, "map", labels)
        else:
            raise ModelError(f"The model predicts {value.width} targets. Fit one model for each.")
        g.drop_unread_inputs()
        g.columns = tuple(replace(x, categorical=True) if x.name in g.unseen else x for x in g.columns)
        kind: Kind = "class" if value.width > 1 else _KINDS[prediction.kind]
        return Fitted(g, figures, threshold=prediction.threshold, kind=kind, complete=())


def refusal(difference: Disagreement, advice: str) -> ModelError:
    return ModelError(
        f"The converted model does not match the original: {difference}. Nothing was stored.\n{advice}"
    )


def require_count(features: Sequence[str] | None, count: int) -> Sequence[str]:
    """The columns for a model that does not know their names."""
    if features is None or (count and len(features) != count):
        given = "" if features is None else f", not {len(features)}"
        raise ModelError(
            f"The model takes {count or 'its'} unnamed columns{given}. Name them in order with --features."
        )
    return features
