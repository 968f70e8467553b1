"""scikit-learn's estimators that are made of other estimators. Their members use our own converters."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import ensemble, model_selection
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.isotonic import IsotonicRegression
from sklearn.model_selection._search import BaseSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.tree import BaseDecisionTree

from dq_plugin.conversion.contributions import Centre, unexplained
from dq_plugin.conversion.estimators import NoMargins, converts, of_mean, of_trees, predict
from dq_plugin.conversion.features import Features, features_of, stacked
from dq_plugin.conversion.prediction import Prediction, above, at_least, leader, of_margins, of_probabilities
from dq_plugin.conversion.subclasses import require_inherited
from dq_plugin.conversion.transformers import transform, untransform
from dq_plugin.conversion.trees import voted
from dq_plugin.db.errors import ModelError
from dq_plugin.graph import Graph, Value

_LOG_FLOOR = 1e-12
"""What temperature scaling adds to a probability before it takes the logarithm."""


@converts(Pipeline)
def _pipeline(model: Any, g: Graph, features: Features) -> Prediction:
    return predict(model[-1], g, transform(Pipeline(model.steps[:-1]), g, features))


@converts(BaseSearchCV)
def _search(model: Any, g: Graph, features: Features) -> Prediction:
    if not hasattr(model, "best_estimator_"):
        raise ModelError(f"The {type(model).__name__} kept no model. Fit it with refit=True.")
    return predict(model.best_estimator_, g, features)


@converts(FrozenEstimator)
def _frozen(model: Any, g: Graph, features: Features) -> Prediction:
    return predict(model.estimator, g, features)


@converts(RFE)
def _eliminated(model: Any, g: Graph, features: Features) -> Prediction:
    return predict(model.estimator_, g, transform(model, g, features))


@converts(TransformedTargetRegressor)
def _transformed_target(model: Any, g: Graph, features: Features) -> Prediction:
    inner = predict(model.regressor_, g, features)
    rises = getattr(model.transformer_, "inverse_func", None) is not np.abs
    value = untransform(model.transformer_, inner.value)
    return Prediction("regressor", value, explain=inner.explain if rises else unexplained)


@converts(model_selection.FixedThresholdClassifier | model_selection.TunedThresholdClassifierCV)
def _thresholded(model: Any, g: Graph, features: Features) -> Prediction:
    member = model.estimator_ if hasattr(model, "estimator_") else model.estimator
    inner = replace(predict(member, g, features), recount=None)
    by_margin = model.response_method == "decision_function" or not hasattr(member, "predict_proba")
    if isinstance(model, model_selection.TunedThresholdClassifierCV):
        cut, positive = float(model.best_threshold_), model._curve_scorer._get_pos_label()
    else:
        cut = (0.0 if by_margin else 0.5) if model.threshold == "auto" else float(model.threshold)
        positive = model.pos_label
    # The positive class is predicted from the cut on, and it may be the first.
    is_first = positive is not None and positive == model.classes_[0]
    if by_margin:
        reached = _margins(member, inner) >= (above(-cut) if is_first else at_least(cut))
        return replace(inner, threshold=None, choice=g.cast(reached))
    return replace(inner, threshold=above(1 - cut) if is_first else at_least(cut), choice=None)


# Calibration


@converts(CalibratedClassifierCV)
def _calibrated(model: Any, g: Graph, features: Features) -> Prediction:
    folds = [(fold, predict(fold.estimator, g, features)) for fold in model.calibrated_classifiers_]
    prediction = of_probabilities(_mean([_calibrated_fold(g, *each) for each in folds]), model.classes_)

    def explain(centre: Centre) -> Value:
        """On the members' own scale. A sigmoid that falls turns its member's around."""
        falls = [getattr(fold.calibrators[0], "a_", -1) > 0 for fold, _ in folds]
        parts = (inner.explain(centre) for _, inner in folds)
        return _mean([-x if is_falling else x for x, is_falling in zip(parts, falls, strict=True)])

    return replace(prediction, explain=explain) if len(model.classes_) == 2 else prediction


def _calibrated_fold(g: Graph, fold: Any, inner: Prediction) -> Value:
    count = len(fold.classes)
    by_margin = hasattr(fold.estimator, "decision_function")
    scores = _margins(fold.estimator, inner) if by_margin else inner.value
    if fold.method == "temperature":
        if not by_margin:
            scores = g.log(inner.probabilities() + _LOG_FLOOR)
        logits = g.concat([-scores, scores]) if scores.width == 1 else scores
        return g.softmax(logits * float(fold.calibrators[0].beta_))
    curves = g.concat([_calibration(g, scores[i], curve) for i, curve in enumerate(fold.calibrators)])
    if count == 2:
        return curves
    return _normalised(g, _spread(curves, inner.classes[: curves.width], fold.classes), 1 / count)


def _calibration(g: Graph, x: Value, curve: Any) -> Value:
    """A sigmoid, or the isotonic line through its knots, level beyond its ends."""
    if not isinstance(curve, IsotonicRegression):
        return g.sigmoid(-(x * curve.a_ + curve.b_))
    knots, heights = curve.X_thresholds_.astype(np.float64), curve.y_thresholds_.astype(np.float64)
    slopes = [*(np.diff(heights) / np.diff(knots)), 0]
    x = g.clip(x, knots[0], knots[-1])
    piece = g.take([*zip(knots, heights, slopes, strict=True), [np.nan] * 3], g.bin(x, knots[1:]))
    return (x - piece[0]) * piece[2] + piece[1]


# Ensembles


@converts(ensemble.VotingClassifier | ensemble.VotingRegressor)
def _voting(model: Any, g: Graph, features: Features) -> Prediction:
    members = [predict(member, g, features) for member in model.estimators_]
    is_hard = is_classifier(model) and model.voting == "hard"
    scores = [_votes(g, member) if is_hard else member.value for member in members]
    return replace(of_mean(model, _mean(scores, model._weights_not_none)), votes=is_hard)


@converts(ensemble.BaggingClassifier | ensemble.BaggingRegressor)
def _bagging(model: Any, g: Graph, features: Features) -> Prediction:
    members, columns, features = model.estimators_, model.estimators_features_, stacked(features)
    if isinstance(members[0], BaseDecisionTree):
        require_inherited(members[0])
        return of_trees(model, g, features, members, columns)
    inner = [predict(x, g, [features[i] for i in chosen]) for x, chosen in zip(members, columns, strict=True)]
    if not is_classifier(model):
        return of_mean(model, _mean([each.value for each in inner]))
    # A member knows only the classes of its own sample.
    has_chances = hasattr(members[0], "predict_proba")
    own = [each.probabilities() if has_chances else _votes(g, each) for each in inner]
    shares = [_spread(x, each.classes, range(model.n_classes_)) for x, each in zip(own, inner, strict=True)]
    margins = [each.margins for each in inner if each.margins is not None]
    return replace(of_mean(model, _mean(shares)), margins=_mean(margins) if margins else None)


@converts(ensemble.AdaBoostClassifier)
def _boosted_votes(model: Any, g: Graph, features: Features) -> Prediction:
    count, weights = model.n_classes_, model.estimator_weights_[: len(model.estimators_)]
    shares = _mean([_votes(g, predict(member, g, features)) for member in model.estimators_], weights)
    margins = (shares * count - 1) / (count - 1)
    if count == 2:
        prediction, slope = of_margins(g, margins[1] * 2, model.classes_), 4
    else:
        prediction = replace(of_margins(g, margins / (count - 1), model.classes_), margins=margins)
        slope = count / (count - 1) ** 2
    if not isinstance(model.estimators_[0], BaseDecisionTree):
        return prediction

    def explain(centre: Centre) -> Value:
        return (voted(g, features, model.estimators_, weights) * slope).explain(centre)

    return replace(prediction, explain=explain)


@converts(ensemble.AdaBoostRegressor)
def _weighted_median(model: Any, g: Graph, features: Features) -> Prediction:
    weights = model.estimator_weights_[: len(model.estimators_)]
    values = g.concat([predict(member, g, features).value for member in model.estimators_])
    below = g.concat([g.cast(values <= values[i]) @ weights for i in range(values.width)])
    median = -g.max(g.where(below >= at_least(weights.sum() / 2), -values, -np.inf))
    return Prediction("regressor", g.unless_missing(g.sum(values), median))


@converts(ensemble.StackingClassifier | ensemble.StackingRegressor)
def _stacking(model: Any, g: Graph, features: Features) -> Prediction:
    columns = []
    methods = [method for method in model.stack_method_ if method != "drop"]
    for member, method in zip(model.estimators_, methods, strict=True):
        inner = predict(member, g, features)
        if method == "decision_function":
            score = _margins(member, inner)
        else:
            score = (inner.decision() if method == "predict" else None) or inner.value
        columns += features_of(score, exact=False)
    final = predict(model.final_estimator_, g, stacked([*columns, *(features if model.passthrough else ())]))
    return replace(final, classes=model.classes_) if is_classifier(model) else final


@converts(OneVsRestClassifier)
def _one_versus_rest(model: Any, g: Graph, features: Features) -> Prediction:
    if model.multilabel_:
        raise ModelError(f"The model predicts {len(model.classes_)} labels a row. Fit one model for each.")
    members = [predict(member, g, features) for member in model.estimators_]
    scores, margins = g.concat([member.value for member in members]), None
    if hasattr(model, "decision_function"):
        margins = g.concat([_margins(*pair) for pair in zip(model.estimators_, members, strict=True)])
    if len(members) == 1:
        choice = None if margins is None else g.cast(margins > 0)
    else:
        scores, choice = _normalised(g, scores, 0), leader(g, margins or scores)
    return replace(of_probabilities(scores, model.classes_), margins=margins, choice=choice)


def _margins(model: Any, prediction: Prediction) -> Value:
    if prediction.margins is None:
        raise NoMargins(
            f"The decision_function of {type(model).__name__} has no ONNX form. Register that model by "
            "itself, or wrap another kind of classifier."
        )
    return prediction.margins


def _votes(g: Graph, member: Prediction) -> Value:
    """1 for the class that a member predicts, and 0 for the others."""
    decision, count = member.decision(), len(member.classes)
    assert decision is not None
    return g.take([*np.eye(count), [np.nan] * count], g.fill(decision, count))


def _spread(scores: Value, known: Sequence[Any], classes: Sequence[Any]) -> Value:
    """A column for each class, from one for each of some."""
    return scores if len(known) == len(classes) else scores @ np.equal.outer(known, classes)


def _normalised(g: Graph, scores: Value, otherwise: float) -> Value:
    total = g.sum(scores)
    return g.where(g.equal(total, 0), otherwise, scores / total)


def _mean(scores: Sequence[Value], weights: Any = None) -> Value:
    terms = scores if weights is None else [x * weight for x, weight in zip(scores, weights, strict=True)]
    return scores[0].graph.total(terms) / (len(scores) if weights is None else np.sum(weights))
