"""Models trained elsewhere: scikit-learn estimators, LightGBM and XGBoost models, and ONNX graphs."""

import os
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from duckdb import DuckDBPyConnection
from onnx import ModelProto
from sklearn.base import BaseEstimator

from dq_plugin.conversion.boosters import Booster
from dq_plugin.conversion.model_files import library_of, read_model
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import SettingError
from dq_plugin.methods.registered.base import Registered
from dq_plugin.methods.registered.booster import RegisteredBooster
from dq_plugin.methods.registered.estimator import RegisteredEstimator
from dq_plugin.methods.registered.exported import RegisteredExport, is_export
from dq_plugin.methods.registered.onnx_graph import RegisteredGraph
from dq_plugin.methods.train import train
from dq_plugin.training.settings import Allowed, check

__all__ = ["register"]


@with_default_settings
def register(
    con: DuckDBPyConnection,
    name: str,
    model: Any,
    table: str,
    *,
    target: str | None = None,
    features: Sequence[str] | None = None,
    categories: Mapping[str, Sequence[Any]] | None = None,
    missing: float | None = None,
    where: str | None = None,
    threshold: float | None = None,
    activate: bool = True,
) -> Registered:
    """Store a fitted model as a new version, after verifying that its scores and flags are unchanged.

    Args:
        name: The model's name, which its SQL functions and views start with.
        model: A fitted scikit-learn estimator or pipeline, a LightGBM or XGBoost model, the path of
            such a model's file or of an ONNX file, or a ModelProto.
        table: A table or view with the model's columns. `NAME_scored` covers all of it.
        target: A column or an SQL expression, true for the bad outcome. It gives the model its Gini,
            and its calibration in the report.
        features: The columns in the model's order, if it does not know their names.
        categories: A column's pandas categories in their order, for a booster that does not know them.
        missing: The missing value with which an XGBoost booster or file was fitted, or NaN for none. It is
            needed if the table holds a code such as -999.
        where: An SQL condition that picks the rows that the model was fitted on. Drift is measured from them.
        threshold: The score from which `dq_flag` is true.
        activate: Whether the model's functions and views switch to this version.
    """
    if isinstance(model, str | os.PathLike):
        model = read_model(model)
    method: type[Registered] = RegisteredEstimator
    if isinstance(model, ModelProto):
        method = RegisteredExport if is_export(model) else RegisteredGraph
    elif isinstance(model, Booster) or (library_of(model) and not isinstance(model, BaseEstimator)):
        method = RegisteredBooster
    registered = method(model, threshold, categories)
    if missing is not None:
        check({"missing": missing}, {"missing": Allowed("a number", lambda x: isinstance(x, Real))})
        library = model.library if isinstance(model, Booster) else library_of(model)
        if not (isinstance(registered, RegisteredBooster) and library == "xgboost"):
            raise SettingError("Only an XGBoost booster or file needs --missing. Leave it out.")
        registered.missing = missing
    return train(
        con, name, registered, table, target=target, features=features, where=where, activate=activate
    )
