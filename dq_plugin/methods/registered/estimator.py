"""Register a fitted scikit-learn estimator or pipeline, LightGBM's and XGBoost's among them."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from dq_plugin.conversion.estimators import no_score, predict
from dq_plugin.conversion.features import Raw
from dq_plugin.conversion.model_files import library_of
from dq_plugin.conversion.prediction import Prediction
from dq_plugin.conversion.spellings import as_fitted
from dq_plugin.conversion.via_skl2onnx import OTHER_WAY
from dq_plugin.db.errors import DataError, ModelError
from dq_plugin.db.wording import cause
from dq_plugin.graph import Graph
from dq_plugin.graph.nodes import is_foreign
from dq_plugin.methods.base import Fitted
from dq_plugin.methods.registered import base, rows
from dq_plugin.methods.registered.base import Registered
from dq_plugin.methods.registered.categories import require_known_categories
from dq_plugin.methods.registered.comparison import Answers, Comparison, Disagreement
from dq_plugin.training.data import TrainingData

TOLERANCE = 1e-6
FLOAT32_TOLERANCE = 5e-5
"""scikit-learn multiplies matrices of float32 columns in float32, as some of onnxruntime's operators do."""


class RegisteredEstimator(Registered):
    def _fitted_on(self) -> tuple[Sequence[str], int]:
        """The names of the model's columns, if it knows them, and their number, or 0."""
        if not isinstance(self.model, BaseEstimator):
            raise ModelError(
                f"Cannot register a {type(self.model).__name__}. Give a fitted scikit-learn estimator, a "
                f"LightGBM or XGBoost model, the path of a model file, or a ModelProto.\n{OTHER_WAY}"
            )
        fitted = self.model
        if isinstance(fitted, FixedThresholdClassifier):
            # It can wrap a fitted model without a fit of its own.
            fitted = getattr(fitted, "estimator_", fitted.estimator)
        try:
            check_is_fitted(fitted)
        except NotFittedError as error:
            raise ModelError(f"The {type(self.model).__name__} is not fitted. Call its fit first.") from error
        return list(map(str, getattr(fitted, "feature_names_in_", ()))), getattr(fitted, "n_features_in_", 0)

    def _library(self) -> str | None:
        return library_of(self.model)

    def _features(self, given: Sequence[str] | None, columns: Collection[str]) -> Sequence[str]:
        self._names, count = self._fitted_on()
        if given is None:
            return base.require_count([self._column(name, columns) for name in self._names] or None, count)
        # The model's own columns may be given in any order.
        for spelt in (given, list(map(_without_spaces, given))):
            if self._names and sorted(spelt) == sorted(self._names):
                return [given[spelt.index(name)] for name in self._names]
        return base.require_count(given, count)

    def _column(self, name: str, columns: Collection[str]) -> str:
        """LightGBM writes an underscore for each space in a name, and the estimators around it copy that."""
        found = [each for each in columns if _without_spaces(each).lower() == name.lower()]
        if len(found) > 1 and self._library() == "lightgbm":
            raise DataError(
                f'The model\'s "{name}" can be column "{found[0]}" or "{found[1]}". '
                "Name its columns with --features."
            )
        return found[0] if len(found) == 1 else name

    def _converted(self, data: TrainingData, model: Any) -> tuple[Prediction, pd.DataFrame]:
        """The model in a graph, and a sample of the rows."""
        if not data.inputs:
            raise next(each for each in data.asked if isinstance(each, DataError))
        sample = rows.sample(data)
        prediction = self._prediction(data, sample, model, {})
        # Only a pipeline's encoders show how NULL was spelt, and the imputers before them depend on it.
        if nones := _nones(data, prediction.value.graph):
            prediction = self._prediction(data, sample, model, dict.fromkeys(nones))
        require_known_categories(data, prediction.value.graph, sample)
        return prediction, sample

    def _prediction(
        self, data: TrainingData, sample: pd.DataFrame, model: Any, nulls: Mapping[str, None]
    ) -> Prediction:
        g = Graph(data.inputs)
        g.original.nulls |= nulls
        given = {name.lower(): list(levels) for name, levels in (self.categories or {}).items()}

        def feature(name: str) -> Raw:
            dtype = sample[name].dtype if sample[name].dtype.kind in "iufb" else object
            return Raw(name, dtype, levels=given.get(name.lower()), null=nulls.get(name, np.nan))

        return predict(model, g, [feature(x) if isinstance(x, str) else x for x in data.asked])

    def _convert(self, data: TrainingData) -> Fitted:
        prediction, sample = self._converted(data, self.model)
        if prediction.kind == "classifier" and not (hasattr(self.model, "predict_proba") or prediction.votes):
            raise no_score(self.model)
        return self._compared(data, sample, prediction)

    def _compared(self, data: TrainingData, sample: pd.DataFrame, prediction: Prediction) -> Fitted:
        g, types = prediction.value.graph, list(sample.dtypes)
        is_single = g.original.is_single or np.float32 in types or any(map(is_foreign, g.nodes))
        tolerance = FLOAT32_TOLERANCE if is_single else TOLERANCE
        original = partial(self._original, data, prediction)
        try:
            comparison = Comparison(data, sample, prediction, original, tolerance)
            with suppress(Disagreement):
                return self._fitted(data, comparison.decided(forgive_rounding=False), comparison.count)
            with suppress(Disagreement):
                if prediction.recount:
                    exact = replace(prediction, choice=prediction.recount())
                    again = Comparison(data, sample, exact, original, tolerance)
                    return self._fitted(data, again.decided(forgive_rounding=False), again.count)
            return self._fitted(data, comparison.decided(forgive_rounding=True), comparison.count)
        except Disagreement as difference:
            raise base.refusal(difference, self._advice()) from None

    def _advice(self) -> str:
        final = self.model[-1] if isinstance(self.model, Pipeline) else self.model
        if final is not self.model and (library_of(final) or type(final).__module__.startswith("sklearn.")):
            return "Replace the steps that are customised or depend on other rows, and register it again."
        return OTHER_WAY

    def _original(self, data: TrainingData, prediction: Prediction, rows: pd.DataFrame) -> Answers:
        frame = self._frame(data, rows, prediction.value.graph)
        try:
            with warnings.catch_warnings(action="ignore"):
                scores, decisions = self._answers(frame, prediction)
        except (ValueError, TypeError) as error:
            raise ModelError(cause(error)) from error
        return None if scores is None else np.asarray(scores, float).reshape(len(rows), -1), decisions

    def _answers(self, frame: pd.DataFrame, prediction: Prediction) -> Answers:
        # A step may change its argument.
        predicted = self.model.predict(frame.copy())
        if prediction.kind == "regressor":
            return predicted, None
        if prediction.kind == "outlier detector":
            return -self.model.score_samples(frame), predicted == -1
        scores = None if prediction.votes else self.model.predict_proba(frame)[:, -prediction.value.width :]
        return scores, pd.Index(prediction.classes).get_indexer(predicted)

    def _frame(self, data: TrainingData, rows: pd.DataFrame, g: Graph) -> pd.DataFrame:
        """The rows as the model was fitted on them. A column that it drops need not be in the table."""
        fitted = pd.DataFrame({name: as_fitted(g, name, cells) for name, cells in rows.items()})
        names = [name if isinstance(name, str) else None for name in data.asked]
        return fitted.reindex(columns=names).set_axis(self._names or range(len(names)), axis=1)


def _nones(data: TrainingData, g: Graph) -> list[str]:
    """The columns whose NULL is None. Text that was never missing is taken to be like the other text."""
    nulls, texts = g.original.nulls, [x for x in g.columns if x.feed == "text"]
    nones = [name for name, null in nulls.items() if null is None]
    if {nulls[x.name] for x in texts if x.name in nulls} == {None}:
        nones += data.complete([x for x in texts if x.name not in nulls])
    return nones


def _without_spaces(name: str) -> str:
    return name.replace(" ", "_")
