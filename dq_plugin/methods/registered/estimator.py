"""Register a fitted scikit-learn estimator or pipeline."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from dq_plugin.conversion.estimators import Prediction, predict
from dq_plugin.conversion.features import Raw
from dq_plugin.db.errors import ModelError
from dq_plugin.db.wording import cause
from dq_plugin.graph import Graph
from dq_plugin.graph.signature import MISSING_TEXT
from dq_plugin.methods.base import Fitted
from dq_plugin.methods.registered import base
from dq_plugin.methods.registered.base import Matrix, Registered
from dq_plugin.runtime.runner import evaluate
from dq_plugin.training.data import TrainingData
from dq_plugin.training.prepare import Request

TOLERANCE = 1e-6


class RegisteredEstimator(Registered):
    def _request(self, request: Request) -> Request:
        if not isinstance(self.model, BaseEstimator):
            raise ModelError(
                f"Cannot register a {type(self.model).__name__}. Give a fitted scikit-learn estimator, "
                "the path of an ONNX file, or a ModelProto."
            )
        try:
            check_is_fitted(self.model)
        except NotFittedError as error:
            raise ModelError(f"The {type(self.model).__name__} is not fitted. Call its fit first.") from error
        known = list(getattr(self.model, "feature_names_in_", ()))
        if known and request.features is not None and sorted(request.features) == sorted(known):
            return replace(request, features=known)
        features = request.features or known or None
        return replace(
            request, features=base.require_count(features, getattr(self.model, "n_features_in_", 0))
        )

    def _fit(self, data: TrainingData) -> Fitted:
        g = Graph(data.inputs)
        prediction = predict(
            self.model, g, [Raw(each) if isinstance(each, str) else each for each in data.asked]
        )
        sample = data.sample(base.COMPARED_ROWS)
        ours = base.converted(g, prediction, sample)
        problem = "it refuses every row"
        for rows in _row_choices(g, sample, ours):
            # A pipeline knows missing text as NaN or as None, whichever it was fitted on.
            differences = []
            for missing in (np.nan, None):
                try:
                    theirs = self._original(prediction, self._frame(data, sample.filter(rows), missing))
                except (ValueError, TypeError) as error:
                    problem = cause(error)
                    continue
                differences.append(base.mismatch(ours[rows], theirs, TOLERANCE))
                if differences[-1] is None:
                    return self._fitted(g, prediction, len(theirs))
            if differences:
                raise base.refusal(str(differences[0]))
        raise ModelError(f'The model cannot score the rows of "{data.table}": {problem}')

    def _frame(self, data: TrainingData, sample: pa.Table, missing: float | None) -> pd.DataFrame:
        """The rows as the model was fitted on them. A column that it drops need not be in the table."""
        columns = {}
        for position, name in enumerate(data.asked):
            values = sample[name].to_numpy() if isinstance(name, str) else np.full(len(sample), np.nan)
            if values.dtype == object:
                values = np.where(values == MISSING_TEXT, np.array(missing, dtype=object), values)
            columns[position] = pd.Series(values, dtype=values.dtype)
        frame = pd.DataFrame(columns)
        return frame.set_axis(getattr(self.model, "feature_names_in_", frame.columns), axis=1)

    def _original(self, prediction: Prediction, frame: pd.DataFrame) -> Matrix:
        with warnings.catch_warnings(action="ignore"):
            if prediction.kind == "classifier":
                scores = self.model.predict_proba(frame)[:, -prediction.value.width :]
            elif prediction.kind == "regressor":
                scores = self.model.predict(frame)
            else:
                scores = -self.model.score_samples(frame)
        return np.asarray(scores, dtype=np.float64).reshape(len(frame), -1)


def _row_choices(g: Graph, sample: pa.Table, ours: Matrix) -> list[Any]:
    """All the rows, then ever plainer ones: scikit-learn refuses a whole batch for one row it cannot take."""
    numbers = (
        np.array([sample[x.name].to_numpy() for x in g.columns if not x.is_text]).reshape(-1, len(sample)).T
    )
    plain = np.isfinite(ours).all(axis=1) & ~(np.abs(numbers) > np.finfo(np.float32).max).any(axis=1)
    if g.unseen:
        unseen = evaluate(g.model({"dq_unseen": g.concat(list(g.unseen.values()))}), sample)["dq_unseen"]
        plain &= ~unseen.any(axis=1)
    complete = plain & ~np.isnan(numbers).any(axis=1)
    for column in g.columns:
        if column.is_text:
            complete &= sample[column.name].to_numpy() != MISSING_TEXT
    return [rows for rows in (np.ones(len(sample), dtype=bool), plain, complete) if rows.any()]
