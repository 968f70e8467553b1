"""Read a model from a file, or from LightGBM's and XGBoost's own objects. Neither library is imported."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from sklearn.base import BaseEstimator, is_classifier

from dq_plugin.conversion import lightgbm_files, xgboost_files
from dq_plugin.conversion.boosters import Booster, logistic
from dq_plugin.db.errors import ModelError
from dq_plugin.graph import Graph

MAX_FILE_BYTES = 512 << 20
_START_BYTES = 256
_CORRUPTION = DecodeError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError
"""What reading raises for a field that is missing, or is not what it should be."""

_OTHER_FORMATS = {
    (b"\x80", b"\x78", b"\x1f\x8b"): "is a pickle or is compressed, and no pickle is ever loaded",
    (b"{L", b"{i", b"binf"): "is in a binary format of XGBoost's",
}
_HOW_TO_SAVE = 'Give an ONNX file, or that of save_model: "model.txt" in LightGBM, "model.json" in XGBoost.'


def read_model(path: str | os.PathLike[str]) -> onnx.ModelProto | Booster:
    """The file's content tells its format, whatever its name."""
    file = Path(path)
    if not file.is_file():
        raise ModelError(f'There is no file "{path}". Check the path.')
    if (size := file.stat().st_size) > MAX_FILE_BYTES:
        raise ModelError(f'"{path}" is {size >> 20:,} MB, over the limit of {MAX_FILE_BYTES >> 20} MB.')
    content = file.read_bytes()
    for starts, problem in _OTHER_FORMATS.items():
        if content.startswith(starts):
            raise ModelError(f'"{path}" {problem}.\n{_HOW_TO_SAVE}')
    try:
        encoding = json.detect_encoding(content)
        start = content[:_START_BYTES].decode(encoding, errors="ignore").lstrip()
        if start.startswith("tree"):
            return lightgbm_files.of_text(content.decode(encoding))
        if start.startswith("{"):
            model = json.loads(content)
            return xgboost_files.of_json(model) if "learner" in model else lightgbm_files.of_json(model)
        return onnx.load_from_string(content)
    except _CORRUPTION as error:
        raise ModelError(f'"{path}" is corrupt, or is not a model file.\n{_HOW_TO_SAVE}') from error


def library_of(model: Any) -> str | None:
    """The library of a booster, or of an estimator that holds one."""
    classes = {(each.__module__.partition(".")[0], each.__name__) for each in type(model).__mro__}
    found = {library for library, name in classes if name in ("Booster", "LGBMModel", "XGBModel")}
    return min(found & {"lightgbm", "xgboost"}, default=None)


def read_booster(model: Any) -> Booster:
    """From one of those objects. It scores as the object's own `predict` does."""
    is_estimator = isinstance(model, BaseEstimator)
    if library_of(model) == "lightgbm":
        booster = lightgbm_files.of_text((model.booster_ if is_estimator else model).model_to_string())
    else:
        saved = (model.get_booster() if is_estimator else model).save_raw("json")
        booster = xgboost_files.of_json(json.loads(saved), stops_early=is_estimator)
        if is_estimator and model.missing is not None and not np.isnan(model.missing):
            booster = booster.with_marker(float(np.float32(model.missing)))
    if not is_estimator:
        return booster
    if not is_classifier(model):
        return replace(booster, classes=())
    if booster.link not in (logistic, Graph.sigmoid):
        raise ModelError(
            f"The objective of this {type(model).__name__} gives no probabilities. Register its booster, "
            "whose score is the raw margin."
        )
    return replace(booster, classes=model.classes_)
