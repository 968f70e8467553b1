"""scikit-learn's predictors, from features to a prediction."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce, singledispatch
from itertools import compress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import ensemble, linear_model, neural_network, svm, tree
from sklearn.base import is_classifier, is_outlier_detector, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model._base import LinearClassifierMixin, LinearModel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm._base import BaseLibSVM

from dq_plugin.conversion import trees, via_skl2onnx
from dq_plugin.conversion.boosters import Booster, boost
from dq_plugin.conversion.contributions import Additive, linear, unexplained
from dq_plugin.conversion.features import Features, affine, matrix
from dq_plugin.conversion.model_files import library_of, read_booster
from dq_plugin.conversion.prediction import Prediction, above, at_least, leader, of_margins, of_probabilities
from dq_plugin.conversion.subclasses import require_inherited
from dq_plugin.conversion.transformers import transform
from dq_plugin.db.errors import ModelError
from dq_plugin.graph import Graph, Value
from dq_plugin.graph.contents import against_rows

Converter = Callable[[Any, Graph, Features], Prediction]

_MOST_RECOUNTED = 200
"""A sum in order nests one level for each tree, and DuckDB limits the depth of an expression."""


class NoMargins(ModelError):
    """A wrapper needs a member's decision_function, and none of our converters gives it."""


def predict(model: Any, g: Graph, features: Features) -> Prediction:
    require_inherited(model)
    if library_of(model):
        model = read_booster(model)
    try:
        return _converters(model, g, features)
    except NoMargins:
        if isinstance(model, CalibratedClassifierCV | ensemble.StackingClassifier | OneVsRestClassifier):
            return _otherwise(model, g, features)
        raise


def no_score(model: Any) -> ModelError:
    final = model[-1] if isinstance(model, Pipeline) else model
    return NoMargins(
        f"{type(final).__name__} gives no score. A model must be a classifier with predict_proba, "
        "a regressor, or an outlier detector with score_samples."
    )


def _otherwise(model: Any, g: Graph, features: Features) -> Prediction:
    """For the classes and settings that no converter covers."""
    if is_classifier(model) and hasattr(model, "predict_proba"):
        return of_probabilities(via_skl2onnx.convert(g, model, features, "predict_proba"), model.classes_)
    if is_regressor(model):
        return Prediction("regressor", via_skl2onnx.convert(g, model, features, "predict"))
    if is_outlier_detector(model) and hasattr(model, "score_samples"):
        offset = float(np.ravel(model.offset_)[0])
        score = -offset - via_skl2onnx.convert(g, model, features, "decision_function")
        return Prediction("outlier detector", score, threshold=above(-offset))
    raise no_score(model)


_converters = singledispatch(_otherwise)
converts: Callable[[Any], Callable[[Converter], Converter]] = _converters.register


converts(Booster)(boost)


@converts(LinearClassifierMixin)
def _linear_classifier(model: Any, g: Graph, features: Features) -> Prediction:
    raw = linear(g, features, _dense(model.coef_).T, model.intercept_)
    if isinstance(model, linear_model.LogisticRegression | LinearDiscriminantAnalysis) or (
        getattr(model, "loss", None) == "log_loss" and raw.value.width == 1
    ):
        return _of_log_odds(g, raw, model)
    return _decided_by(raw, model, g, features)


def _of_log_odds(g: Graph, raw: Additive, model: Any) -> Prediction:
    return replace(of_margins(g, raw.value, model.classes_), explain=raw.explain)


def _regressor(raw: Additive) -> Prediction:
    return Prediction("regressor", raw.value, explain=raw.explain)


def _decided_by(raw: Additive, model: Any, g: Graph, features: Features) -> Prediction:
    """A classifier that predicts by its margins, whatever its probabilities. Only a wrapper needs none."""
    margins = raw.value
    choice = g.cast(margins > 0) if margins.width == 1 else leader(g, margins)
    scores = _otherwise(model, g, features).value if hasattr(model, "predict_proba") else margins
    return Prediction(
        "classifier", scores, model.classes_, margins=margins, choice=choice, explain=raw.explain
    )


@converts(BaseLibSVM)
def _support_vectors(model: Any, g: Graph, features: Features) -> Prediction:
    if model.kernel not in ("linear", "rbf", "poly", "sigmoid") or len(model.intercept_) > 1:
        return _otherwise(model, g, features)
    weights = _dense(model.dual_coef_).T
    if model.kernel == "linear":
        raw = linear(g, features, _dense(model.support_vectors_).T @ weights, model.intercept_)
    else:
        raw = Additive(_kernel(model, g, features) @ weights + model.intercept_, unexplained)
    if isinstance(model, svm.OneClassSVM):
        offset = float(model.offset_[0])
        raw = raw * -1 + -offset
        return Prediction("outlier detector", raw.value, threshold=at_least(-offset), explain=raw.explain)
    if is_classifier(model):
        return _decided_by(raw, model, g, features)
    return _regressor(raw)


def _kernel(model: Any, g: Graph, features: Features) -> Value:
    """A column for each support vector."""
    vectors, x = _dense(model.support_vectors_), against_rows(matrix(g, features))
    if model.kernel == "rbf":
        # Centred, or the squares of large amounts would cancel the digits that matter.
        centre = vectors.mean(axis=0)
        vectors, x = vectors - centre, x - centre
        return g.exp((x @ (2 * vectors.T) - g.sum(x * x) - (vectors**2).sum(axis=1)) * model._gamma)
    products = x @ vectors.T * model._gamma + model.coef0
    return g.tanh(products) if model.kernel == "sigmoid" else reduce(operator.mul, [products] * model.degree)


def _dense(array: Any) -> Any:
    return array.toarray() if sparse.issparse(array) else array


@converts(LinearModel | linear_model.SGDRegressor | svm.LinearSVR)
def _linear(model: Any, g: Graph, features: Features) -> Prediction:
    if is_classifier(model):
        return _linear_classifier(model, g, features)
    return _regressor(linear(g, features, _dense(model.coef_).T, model.intercept_))


@converts(linear_model.PoissonRegressor | linear_model.GammaRegressor | linear_model.TweedieRegressor)
def _generalised(model: Any, g: Graph, features: Features) -> Prediction:
    return _through_link(g, linear(g, features, model.coef_, model.intercept_), model._base_loss)


def _through_link(g: Graph, raw: Additive, loss: Any) -> Prediction:
    value = g.exp(raw.value) if type(loss.link).__name__ == "LogLink" else raw.value
    return Prediction("regressor", value, explain=raw.explain)


@converts(neural_network.MLPClassifier | neural_network.MLPRegressor)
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
        if x.width > 1 and model.out_activation_ == "logistic":
            raise ModelError(f"The model predicts {x.width} labels a row. Fit one model for each.")
        return of_margins(g, x, model.classes_)
    return Prediction("regressor", activations[model.out_activation_](x))


@converts(tree.BaseDecisionTree)
@converts(ensemble.RandomForestClassifier | ensemble.RandomForestRegressor)
@converts(ensemble.ExtraTreesClassifier | ensemble.ExtraTreesRegressor)
def _forest(model: Any, g: Graph, features: Features) -> Prediction:
    if model.n_outputs_ > 1:
        raise ModelError(f"{type(model).__name__} has {model.n_outputs_} targets. Fit one model for each.")
    members = getattr(model, "estimators_", [model])
    return of_trees(model, g, features, members, [None] * len(members))


def of_trees(model: Any, g: Graph, features: Features, members: Any, columns: Any) -> Prediction:
    """The mean of a model's decision trees."""
    mean = trees.averaged(g, features, members, columns)
    prediction = replace(of_mean(model, mean.value), explain=mean.explain)
    if is_classifier(model) and len(members) <= _MOST_RECOUNTED:
        return replace(prediction, recount=partial(trees.elected, g, features, members, columns))
    return prediction


def of_mean(model: Any, mean: Value) -> Prediction:
    """From the mean of an ensemble's probabilities or predictions."""
    return of_probabilities(mean, model.classes_) if is_classifier(model) else Prediction("regressor", mean)


@converts(ensemble.GradientBoostingClassifier | ensemble.GradientBoostingRegressor)
def _boosting(model: Any, g: Graph, features: Features) -> Prediction:
    if not isinstance(model.init_, str | DummyClassifier | DummyRegressor):
        return _otherwise(model, g, features)
    raw = trees.boosted(g, features, model)
    if not is_classifier(model):
        return _regressor(raw)
    prediction = _of_log_odds(g, raw * 2 if model.loss == "exponential" else raw, model)
    return replace(prediction, margins=raw.value, threshold=at_least(0.5) if raw.value.width == 1 else None)


@converts(ensemble.HistGradientBoostingClassifier | ensemble.HistGradientBoostingRegressor)
def _histogram_boosting(model: Any, g: Graph, features: Features) -> Prediction:
    if model._preprocessor is not None:
        coded = list(compress(features, model.is_categorical_))
        plain = compress(features, ~model.is_categorical_)
        features = [*transform(model._preprocessor.named_transformers_["encoder"], g, coded), *plain]
    raw = trees.histogram_boosted(g, features, model)
    return _of_log_odds(g, raw, model) if is_classifier(model) else _through_link(g, raw, model._loss)


@converts(ensemble.IsolationForest)
def _isolation(model: Any, g: Graph, features: Features) -> Prediction:
    raw, threshold = trees.isolated(g, features, model), above(-float(model.offset_))
    return Prediction("outlier detector", g.exp(raw.value), threshold=threshold, explain=raw.explain)
