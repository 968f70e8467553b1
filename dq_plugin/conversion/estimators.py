"""scikit-learn's predictors, from features to a prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import Any, Literal

import numpy as np
from sklearn import ensemble, linear_model, neural_network, tree
from sklearn.base import RegressorMixin, is_classifier, is_outlier_detector, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model._base import LinearModel
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline

from dq_plugin.conversion import trees, via_skl2onnx
from dq_plugin.conversion.features import Feature, affine
from dq_plugin.conversion.transformers import transform
from dq_plugin.db.errors import ModelError
from dq_plugin.graph import Graph, Value

Features = Sequence[Feature]


@dataclass(frozen=True)
class Prediction:
    """What a model gives for each row.

    Attributes:
        value: The probability of the second of two classes, or of each of more, a regressor's prediction,
            or how much of an outlier the row is.
        threshold: Where the model itself would start to flag.
    """

    kind: Literal["classifier", "regressor", "outlier detector"]
    value: Value
    classes: Sequence[Any] = ()
    log_odds: Value | None = None
    threshold: float | None = None


def of_probabilities(probabilities: Value, classes: Sequence[Any]) -> Prediction:
    if len(classes) == 2:
        return Prediction("classifier", probabilities[-1], classes, threshold=0.5)
    return Prediction("classifier", probabilities, classes)


def _of_margins(g: Graph, margins: Value, classes: Sequence[Any]) -> Prediction:
    if margins.width == 1:
        return Prediction("classifier", g.sigmoid(margins), classes, margins, threshold=0.5)
    return of_probabilities(g.softmax(margins), classes)


@singledispatch
def predict(model: Any, g: Graph, features: Features) -> Prediction:
    if is_classifier(model) and hasattr(model, "predict_proba"):
        return of_probabilities(via_skl2onnx.convert(g, model, features, "predict_proba"), model.classes_)
    if is_regressor(model):
        return Prediction("regressor", via_skl2onnx.convert(g, model, features, "predict"))
    if is_outlier_detector(model) and hasattr(model, "score_samples"):
        offset = float(np.ravel(model.offset_)[0])
        score = -offset - via_skl2onnx.convert(g, model, features, "decision_function")
        return Prediction("outlier detector", score, threshold=-offset)
    raise ModelError(
        f"{type(model).__name__} gives no score. A model must be a classifier with predict_proba, "
        "a regressor, or an outlier detector with score_samples."
    )


def _otherwise(model: Any, g: Graph, features: Features) -> Prediction:
    """For settings that a converter below does not cover."""
    return predict.dispatch(object)(model, g, features)


@predict.register(Pipeline)
def _pipeline(model: Any, g: Graph, features: Features) -> Prediction:
    return predict(model[-1], g, transform(model[:-1], g, features))


@predict.register(BaseSearchCV)
def _search(model: Any, g: Graph, features: Features) -> Prediction:
    return predict(model.best_estimator_, g, features)


@predict.register(linear_model.LogisticRegression)
def _logistic(model: Any, g: Graph, features: Features) -> Prediction:
    return _of_margins(g, affine(g, features, model.coef_.T, model.intercept_), model.classes_)


@predict.register(linear_model.SGDClassifier)
def _gradient_descent(model: Any, g: Graph, features: Features) -> Prediction:
    is_logistic = model.loss == "log_loss" and len(model.classes_) == 2
    return (_logistic if is_logistic else _otherwise)(model, g, features)


@predict.register(LinearModel)
@predict.register(linear_model.SGDRegressor)
def _linear(model: Any, g: Graph, features: Features) -> Prediction:
    if not isinstance(model, RegressorMixin):
        return _otherwise(model, g, features)
    return Prediction("regressor", affine(g, features, model.coef_.T, model.intercept_))


@predict.register(linear_model.PoissonRegressor)
@predict.register(linear_model.GammaRegressor)
@predict.register(linear_model.TweedieRegressor)
def _generalised(model: Any, g: Graph, features: Features) -> Prediction:
    return _through_link(g, affine(g, features, model.coef_, model.intercept_), model._base_loss)


def _through_link(g: Graph, raw: Value, loss: Any) -> Prediction:
    return Prediction("regressor", g.exp(raw) if type(loss.link).__name__ == "LogLink" else raw)


@predict.register(neural_network.MLPClassifier)
@predict.register(neural_network.MLPRegressor)
def _network(model: Any, g: Graph, features: Features) -> Prediction:
    activations = {
        "identity": lambda x: x,
        "logistic": g.sigmoid,
        "tanh": g.tanh,
        "relu": lambda x: g.maximum(x, 0),
        "exp": g.exp,
    }
    x = affine(g, features, model.coefs_[0], model.intercepts_[0])
    for weights, bias in zip(model.coefs_[1:], model.intercepts_[1:], strict=True):
        x = activations[model.activation](x) @ weights + bias
    if is_classifier(model):
        return _of_margins(g, x, model.classes_)
    return Prediction("regressor", activations[model.out_activation_](x))


@predict.register(tree.BaseDecisionTree)
@predict.register(ensemble.RandomForestClassifier)
@predict.register(ensemble.RandomForestRegressor)
@predict.register(ensemble.ExtraTreesClassifier)
@predict.register(ensemble.ExtraTreesRegressor)
def _forest(model: Any, g: Graph, features: Features) -> Prediction:
    if model.n_outputs_ > 1:
        raise ModelError(f"{type(model).__name__} has {model.n_outputs_} targets. Fit one model for each.")
    members = getattr(model, "estimators_", [model])
    if not is_classifier(model):
        return Prediction("regressor", trees.averaged(g, features, members, [0]))
    columns = [1] if model.n_classes_ == 2 else range(model.n_classes_)
    return of_probabilities(trees.averaged(g, features, members, columns), model.classes_)


@predict.register(ensemble.GradientBoostingClassifier)
@predict.register(ensemble.GradientBoostingRegressor)
def _boosting(model: Any, g: Graph, features: Features) -> Prediction:
    if not isinstance(model.init_, str | DummyClassifier | DummyRegressor):
        return _otherwise(model, g, features)
    raw = trees.boosted(g, features, model)
    if is_classifier(model):
        return _of_margins(g, raw * 2 if model.loss == "exponential" else raw, model.classes_)
    return Prediction("regressor", raw)


@predict.register(ensemble.HistGradientBoostingClassifier)
@predict.register(ensemble.HistGradientBoostingRegressor)
def _histogram_boosting(model: Any, g: Graph, features: Features) -> Prediction:
    if model._preprocessor is not None:
        coded = [feature for feature, is_code in zip(features, model.is_categorical_, strict=True) if is_code]
        plain = [
            feature for feature, is_code in zip(features, model.is_categorical_, strict=True) if not is_code
        ]
        features = [*transform(model._preprocessor.named_transformers_["encoder"], g, coded), *plain]
    raw = trees.histogram_boosted(g, features, model)
    return _of_margins(g, raw, model.classes_) if is_classifier(model) else _through_link(g, raw, model._loss)


@predict.register(ensemble.IsolationForest)
def _isolation(model: Any, g: Graph, features: Features) -> Prediction:
    return Prediction("outlier detector", trees.isolated(g, features, model), threshold=-float(model.offset_))
