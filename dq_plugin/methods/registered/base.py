"""What registering any model takes: its score and its decision as view columns."""

import math
from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from dq_plugin.catalog import Kind, Model
from dq_plugin.conversion.contributions import NoContributions
from dq_plugin.conversion.prediction import Prediction
from dq_plugin.db.errors import ModelError, SettingError
from dq_plugin.db.fetching import arrow_view, column_types, row
from dq_plugin.db.relations import find_relation
from dq_plugin.db.wording import listed
from dq_plugin.methods.base import Fitted, RecordMethod
from dq_plugin.methods.registered.comparison import Disagreement
from dq_plugin.methods.registered.reasons import add_reasons, sample_for
from dq_plugin.profiling import protected
from dq_plugin.runtime.runner import evaluate
from dq_plugin.training import thresholds
from dq_plugin.training.data import TARGET, TrainingData
from dq_plugin.training.prepare import Needs, Request

_KINDS: dict[str, Kind] = {
    "classifier": "probability",
    "regressor": "prediction",
    "outlier detector": "anomaly",
}

_REVERSED = 3.0
"""A Gini so many standard errors below 0 is no chance. Flags, reasons and grades would all be backwards."""

_MOST_TIED = 0.5
"""A score that half of the rows have is usual, even if none is higher."""


class Registered(RecordMethod):
    """A model that was fitted elsewhere."""

    name = "registered"
    needs = Needs(given_inputs=True)

    def __init__(
        self,
        model: Any,
        threshold: float | None = None,
        categories: Mapping[str, Sequence[Any]] | None = None,
    ) -> None:
        self.model = model
        self.threshold = threshold
        self.categories = categories

    @abstractmethod
    def _features(self, given: Sequence[str] | None, columns: Collection[str]) -> Sequence[str]:
        """The model's columns in its own order, from those that the user gave and those of the table."""

    @abstractmethod
    def _convert(self, data: TrainingData) -> Fitted:
        """Write the graph, and check it against the original."""

    def _settings(self) -> dict[str, Any]:
        return {"model": type(self.model).__name__, "threshold": self.threshold}

    def _learn(self, con: DuckDBPyConnection, request: Request) -> tuple[Model, dict[str, pa.Table]]:
        columns = column_types(con, find_relation(con, request.table).sql)
        return super()._learn(con, replace(request, features=self._features(request.features, columns)))

    def _fit(self, data: TrainingData) -> Fitted:
        fitted = self._convert(data)
        taken = {name.lower(): list(levels) for name, levels in fitted.graph.original.categories.items()}
        for name, levels in (self.categories or {}).items():
            if taken.get(name.lower()) != list(levels):
                raise SettingError(f'The model has no such categories for "{name}". Leave out --categories.')
        if found := protected(data.con, list(fitted.graph.inputs)):
            data.note(f"The model reads {listed(found)}, which lending law may protect.")
        return _judged(data, fitted) if data.has_target else fitted

    def _threshold_for_rate(
        self, data: TrainingData, scores: NDArray[np.float64], weights: NDArray[np.float64]
    ) -> float:
        """More rows than the rate allows may share the highest score, as those in a tree's leaf do."""
        threshold, scored = super()._threshold_for_rate(data, scores, weights), scores[np.isfinite(scores)]
        if not len(scored) or scored.max() >= threshold:
            return threshold
        below = thresholds.for_highest(scored)
        share = np.mean(scored >= below)
        is_flagged = share < _MOST_TIED
        data.note(
            f"{share:.1%} of the rows have the highest score, {scored.max():.6g}, so dq_flag marks "
            f"{'them all' if is_flagged else 'only higher scores'}. To flag others, give --threshold."
        )
        return below if is_flagged else threshold

    def _fitted(self, data: TrainingData, prediction: Prediction, compared: int) -> Fitted:
        g, value, decision = prediction.value.graph, prediction.value, prediction.decision()
        figures: dict[str, object] = {"kind": prediction.kind} | (
            {"rows_compared": compared} if compared else {}
        )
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
        try:
            if g.inputs:
                add_reasons(data, prediction)
        except NoContributions as obstacle:
            data.note(f"The model gives no reasons, as {obstacle}.")
        kind: Kind = "class" if value.width > 1 else _KINDS[prediction.kind]
        complete = data.complete([x for x in g.columns if x.name not in g.original.knows_null])
        return Fitted(g, figures, threshold=prediction.threshold, kind=kind, complete=complete)


def _judged(data: TrainingData, fitted: Fitted) -> Fitted:
    """With the Gini of its scores against the target."""
    if fitted.kind == "class":
        raise SettingError(
            "A model of more than two classes has no score to set against a target. Leave out --target."
        )
    g = fitted.graph
    score, sample = g.outputs["dq_score"][1], sample_for(data, g)
    scores = evaluate(g.model({"dq_score": score}), sample)["dq_score"][:, 0]
    with arrow_view(data.con, "_dq_judged", pa.table({"bad": sample[TARGET], "score": scores})):
        gini, n, bads = row(
            data.con, "SELECT max(gini), sum(n), sum(bads) FROM dq_gini('_dq_judged', bad, score)"
        )
    # The root is the Gini's standard error for scores that say nothing, as in the Mann-Whitney test.
    if gini is not None and gini < -_REVERSED * math.sqrt((n + 1) / (3 * bads * (n - bads))):
        raise ModelError(
            f"The model scores the good outcome, or the target is reversed: its Gini is {gini:.2f}. "
            "Nothing was stored.\nFit the model on labels that are true for the bad outcome, or correct "
            "--target. To use its scores as they are, leave out --target."
        )
    # A graph or a regressor that ends in the logistic function gives a probability, without saying so.
    is_probability = any(x.op_type == "Sigmoid" and x.output[0] == score.name for x in g.nodes)
    figures = {**fitted.figures, "train_gini": gini}
    return replace(fitted, figures=figures, kind="probability" if is_probability else fitted.kind)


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
