"""Register a LightGBM or XGBoost booster, or its file."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from dq_plugin.conversion.boosters import Booster
from dq_plugin.conversion.model_files import read_booster
from dq_plugin.conversion.prediction import Prediction
from dq_plugin.db.errors import DataError
from dq_plugin.db.relations import find_relation
from dq_plugin.db.wording import listed
from dq_plugin.methods.base import Fitted
from dq_plugin.methods.registered.comparison import Answers
from dq_plugin.methods.registered.estimator import RegisteredEstimator
from dq_plugin.profiling.placeholders import placeholders
from dq_plugin.training.data import TrainingData


class RegisteredBooster(RegisteredEstimator):
    """`missing` is XGBoost's own setting, which it stores in neither a booster nor a file."""

    missing: float | None = None

    def _fitted_on(self) -> tuple[Sequence[str], int]:
        self._booster = self.model if isinstance(self.model, Booster) else read_booster(self.model)
        return self._booster.names, self._booster.width

    def _library(self) -> str:
        return self._booster.library

    def _convert(self, data: TrainingData) -> Fitted:
        marker = self._marker()
        booster = self._booster if np.isnan(marker) else self._booster.with_marker(float(np.float32(marker)))
        prediction, sample = self._converted(data, booster)
        # A file is read without its library, so there is no original to compare with.
        is_file = self.model is self._booster
        fitted = self._fitted(data, prediction, 0) if is_file else self._compared(data, sample, prediction)
        if self._library() == "xgboost" and self.missing is None:
            if codes := _codes(data, sample.filter(fitted.graph.inputs)):
                raise DataError(
                    f"These seem to be codes: {listed(codes)}. XGBoost does not save which value it took for "
                    "missing.\nGive that value, as in --missing -999, or --missing nan if it had none."
                )
            data.note("Only NULL is missing. If XGBoost had another value, give --missing.")
        for note in self._booster.notes:
            data.note(note)
        return fitted

    def _marker(self) -> float:
        return np.nan if self.missing is None else float(self.missing)

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | ({} if np.isnan(self._marker()) else {"missing": self._marker()})

    def _answers(self, frame: pd.DataFrame, prediction: Prediction) -> Answers:
        if self._library() == "lightgbm":
            scores = self.model.predict(frame)
        else:
            from xgboost import DMatrix

            # With multi:softmax, predict gives the class.
            are_classes = len(self._booster.start) > 1
            rows = DMatrix(frame, enable_categorical=True, missing=self._marker())
            scores = self.model.predict(rows, output_margin=are_classes, validate_features=False)
            scores = softmax(scores, axis=1) if are_classes else scores
        return scores.reshape(len(frame), -1)[:, -prediction.value.width :], None


def _codes(data: TrainingData, sample: pd.DataFrame) -> list[str]:
    """Words for each placeholder among the numbers, such as -999."""
    numbers = [x for x in data.inputs if x.name in sample.select_dtypes("number")]
    # The sample may lack a rare code, which is still the lowest or highest value of the whole table.
    ends = replace(data, rows=find_relation(data.con, data.table).sql).ranges(numbers)
    found = []
    for name, extremes in ends.items():
        values, rows = np.unique([*sample[name].dropna().to_numpy(float), *extremes], return_counts=True)
        found += [f"{x:.15g} in {name}" for x in values[placeholders(values, rows)]]
    return found
