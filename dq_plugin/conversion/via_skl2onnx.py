"""Estimators that we have no converter for, by way of skl2onnx."""

import copy
import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.tree import BaseDecisionTree

from dq_plugin.conversion.features import Features, features_of, matrix
from dq_plugin.conversion.foreign import Foreign
from dq_plugin.conversion.subclasses import require_inherited
from dq_plugin.db.errors import ModelError
from dq_plugin.db.wording import cause
from dq_plugin.graph import Graph, Value
from dq_plugin.graph.builder import OPSET
from dq_plugin.graph.contents import against_rows

OTHER_WAY = "Convert it with its own library's ONNX converter and register that graph, or use another class."
_KEPT_ROWS = {"support_vectors_", "X_train_", "_fit_X"}


def convert(g: Graph, estimator: Any, features: Features, method: str) -> Value:
    """What one of the estimator's methods gives: in doubles if onnxruntime can, and else in float32."""
    takes_null = _takes_null(estimator, method, len(features))
    prepared, keeps_rows = _prepared(estimator, takes_null)
    foreign, width = _exported(prepared, method, len(features))
    x = against_rows(matrix(g, features)) if keeps_rows else matrix(g, features)
    # onnxruntime would make up an answer for a row that the estimator refuses, or fail the whole batch.
    refused = g.equal(abs(x), np.inf) if takes_null else ~(abs(x) < np.inf)
    # Converters give a label first, and the scores last.
    inputs = {foreign.model.graph.input[0].name: features_of(g.where(refused, 0, x))}
    output = foreign.model.graph.output[-1].name
    result = foreign.rewritten(g, inputs, output) or foreign.embedded(g, inputs, {output: width})[output]
    return g.where(g.sum(g.cast(refused)) > 0, np.nan, result)


def _takes_null(estimator: Any, method: str, width: int) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            getattr(estimator, method)(np.full((1, width), np.nan))
    except (ValueError, TypeError):
        return False
    return True


def _prepared(estimator: Any, takes_null: bool) -> tuple[Any, bool]:
    """A checked copy that skl2onnx can take, and whether an estimator within it keeps training rows."""
    copies: dict[int, Any] = {}
    prepared = copy.deepcopy(estimator, copies)
    within = [each for each in copies.values() if isinstance(each, BaseEstimator)]
    for each in within:
        require_inherited(each)
        # skl2onnx sends NULL right at every split. A split of NULL from all numbers has an infinite
        # threshold, on which its search for the nearest float32 never ends.
        is_tree = isinstance(each, BaseDecisionTree) and hasattr(each, "tree_")
        if is_tree and (takes_null or np.isinf(each.tree_.threshold).any()):
            raise ModelError(
                f"{type(estimator).__name__} converts only through skl2onnx, whose trees do not follow "
                "scikit-learn's for NULL. Register the model within it, or use a voting or stacking ensemble."
            )
        # It cannot write labels of true and false, and only the probabilities are used.
        if getattr(vars(each).get("classes_"), "dtype", None) == np.bool_:
            each.classes_ = each.classes_.astype(np.int64)
    return prepared, any(vars(each).keys() & _KEPT_ROWS for each in within)


def _exported(estimator: Any, method: str, width: int) -> tuple[Foreign, int]:
    """The estimator's graph, and the width of its last output."""
    from skl2onnx import to_onnx
    from skl2onnx.common.exceptions import MissingConverter, MissingShapeCalculator

    options = {id(estimator): {"zipmap": False}} if method == "predict_proba" else None
    for precision in (np.float64, np.float32):
        example = np.random.default_rng(0).random((20, width)).astype(precision)
        try:
            with warnings.catch_warnings(action="ignore"):
                model = to_onnx(
                    estimator, example, options=options, target_opset={"": OPSET, "ai.onnx.ml": 3}
                )
            foreign = Foreign(model)
            (result,) = foreign.run({model.graph.input[0].name: example}, [model.graph.output[-1].name])
            return foreign, result.shape[1]
        except Exception as error:  # Converters raise whatever they meet.
            failure = error
    is_unknown = isinstance(failure, MissingConverter | MissingShapeCalculator)
    why = "it has no converter for that class, or for one within it." if is_unknown else cause(failure)
    raise ModelError(f"skl2onnx cannot convert {type(estimator).__name__}: {why}\n{OTHER_WAY}") from failure
