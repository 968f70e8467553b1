"""Models that were trained elsewhere: scikit-learn estimators and ONNX graphs."""

import os
from collections.abc import Sequence
from typing import Any

from duckdb import DuckDBPyConnection
from onnx import ModelProto

from dq_plugin.conversion.foreign import read_onnx
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.methods.registered.base import Registered
from dq_plugin.methods.registered.estimator import RegisteredEstimator
from dq_plugin.methods.registered.exported import RegisteredExport, is_export
from dq_plugin.methods.registered.onnx_graph import RegisteredGraph
from dq_plugin.methods.train import train

__all__ = ["register"]


@with_default_settings
def register(
    con: DuckDBPyConnection,
    name: str,
    model: Any,
    table: str,
    *,
    features: Sequence[str] | None = None,
    where: str | None = None,
    threshold: float | None = None,
    activate: bool = True,
) -> Registered:
    """Store a fitted model as a new version, once its scores and flags equal the original's.

    Args:
        name: The model's name, which its SQL functions and views start with.
        model: A fitted scikit-learn estimator or pipeline, the path of an ONNX file, or a ModelProto.
        table: A table or view with the model's columns. `NAME_scored` covers all of it.
        features: The columns in the model's order, if it does not know their names.
        where: An SQL condition that picks the rows to compare on and to measure drift from.
        threshold: The score from which `dq_flag` is true.
        activate: Whether the model's functions and views switch to this version.
    """
    if isinstance(model, str | os.PathLike):
        model = read_onnx(model)
    method: type[Registered] = RegisteredEstimator
    if isinstance(model, ModelProto):
        method = RegisteredExport if is_export(model) else RegisteredGraph
    return train(
        con, name, method(model, threshold), table, features=features, where=where, activate=activate
    )
