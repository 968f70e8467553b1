"""Register a fitted scikit-learn estimator or pipeline."""

import warnings
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from dq_plugin.conversion.estimators import no_score, predict
from dq_plugin.conversion.features import Raw
from dq_plugin.conversion.prediction import Prediction
from dq_plugin.conversion.via_skl2onnx import other_way
from dq_plugin.db.errors import DataError, ModelError
from dq_plugin.db.wording import cause
from dq_plugin.graph import Graph
from dq_plugin.graph.nodes import is_foreign
from dq_plugin.methods.base import Fitted
from dq_plugin.methods.registered import base, rows
from dq_plugin.methods.registered.base import Registered
from dq_plugin.methods.registered.comparison import Answers, Comparison, Disagreement
from dq_plugin.training.data import TrainingData
from dq_plugin.training.prepare import Request

TOLERANCE = 1e-6
FLOAT32_TOLERANCE = 5e-5
"""scikit-learn multiplies matrices of float32 columns in float32, as some of onnxruntime's operators do."""


class RegisteredEstimator(Registered):
    def _request(self, request: Request) -> Request:
        if not isinstance(self.model, BaseEstimator):
            raise ModelError(
                f"Cannot register a {type(self.model).__name__}. Give a fitted scikit-learn estimator, "
                f"the path of an ONNX file, or a ModelProto.\n{other_way(self.model)}"
            )
        fitted = self.model
        if isinstance(fitted, FixedThresholdClassifier):
            # It can wrap a fitted model without a fit of its own.
            fitted = getattr(fitted, "estimator_", fitted.estimator)
        try:
            check_is_fitted(fitted)
        except NotFittedError as error:
            raise ModelError(f"The {type(self.model).__name__} is not fitted. Call its fit first.") from error
        known = self._names = list(getattr(fitted, "feature_names_in_", ()))
        if known and request.features is not None and sorted(request.features) == sorted(known):
            return replace(request, features=known)
        features = request.features or known or None
        return replace(request, features=base.require_count(features, getattr(fitted, "n_features_in_", 0)))

    def _fit(self, data: TrainingData) -> Fitted:
        if not data.inputs:
            raise next(each for each in data.asked if isinstance(each, DataError))
        sample = rows.sample(data)
        types = {name: dtype if dtype.kind in "iufb" else object for name, dtype in sample.dtypes.items()}
        features = [Raw(each, types[each]) if isinstance(each, str) else each for each in data.asked]
        g = Graph(data.inputs)
        prediction = predict(self.model, g, features)
        if prediction.kind == "classifier" and not (hasattr(self.model, "predict_proba") or prediction.votes):
            raise no_score(self.model)
        is_single = np.float32 in types.values() or any(map(is_foreign, g.nodes))
        tolerance = FLOAT32_TOLERANCE if is_single else TOLERANCE
        differences = []
        # A pipeline knows missing text as NaN or as None, whichever it was fitted on.
        for missing in (np.nan, None) if object in types.values() else (np.nan,):
            original = partial(self._original, data, prediction, missing)
            try:
                comparison = Comparison(data, sample, prediction, original, tolerance)
                with suppress(Disagreement):
                    return self._fitted(comparison.decided(forgive_rounding=False), comparison.count)
                with suppress(Disagreement):
                    if prediction.recount:
                        exact = replace(prediction, choice=prediction.recount())
                        again = Comparison(data, sample, exact, original, tolerance)
                        return self._fitted(again.decided(forgive_rounding=False), again.count)
                return self._fitted(comparison.decided(forgive_rounding=True), comparison.count)
            except Disagreement as difference:
                differences.append(difference)
        final = self.model[-1] if isinstance(self.model, Pipeline) else self.model
        advice = other_way(final)
        if final is not self.model and type(final).__module__.startswith("sklearn."):
            advice = "Replace the steps that are customised or depend on other rows, and register it again."
        raise base.refusal(differences[0], advice)

    def _original(
        self, data: TrainingData, prediction: Prediction, missing: float | None, rows: pd.DataFrame
    ) -> Answers:
        frame, scores, decisions = self._frame(data, rows, missing), None, None
        try:
            with warnings.catch_warnings(action="ignore"):
                # A step may change its argument.
                predicted = self.model.predict(frame.copy())
                if prediction.kind == "regressor":
                    scores = predicted
                elif prediction.kind == "outlier detector":
                    scores, decisions = -self.model.score_samples(frame), predicted == -1
                else:
                    decisions = pd.Index(prediction.classes).get_indexer(predicted)
                    if not prediction.votes:
                        scores = self.model.predict_proba(frame)[:, -prediction.value.width :]
        except (ValueError, TypeError) as error:
            raise ModelError(cause(error)) from error
        return None if scores is None else np.asarray(scores, float).reshape(len(frame), -1), decisions

    def _frame(self, data: TrainingData, rows: pd.DataFrame, missing: float | None) -> pd.DataFrame:
        """The rows as the model was fitted on them. A column that it drops need not be in the table."""
        names = [name if isinstance(name, str) else None for name in data.asked]
        frame = rows.reindex(columns=names).set_axis(range(len(names)), axis=1)
        for position, dtype in frame.dtypes.items():
            if dtype.kind == "O" and (missing is None or pd.api.types.is_object_dtype(dtype)):
                frame[position] = frame[position].astype(object).where(frame[position].notna(), missing)
        return frame.set_axis(self._names or frame.columns, axis=1)
