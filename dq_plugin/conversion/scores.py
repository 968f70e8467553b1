"""A fitted estimator's score for a matrix of features, as the methods use it."""

from typing import Any

from dq_plugin.conversion.estimators import no_score, predict
from dq_plugin.conversion.features import features_of
from dq_plugin.graph import Graph, Value

_LEAST_PROBABILITY = 1e-6
"""Where only a probability is at hand, it is kept this far from 0 and 1, so that its log odds are finite."""


def log_odds(g: Graph, classifier: Any, x: Value) -> Value:
    """A binary classifier's log odds of its second class."""
    if not hasattr(classifier, "predict_proba"):
        raise no_score(classifier)
    prediction = predict(classifier, g, features_of(x))
    if prediction.log_odds is not None:
        return prediction.log_odds
    p = g.clip(prediction.value, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return g.log(p / (1 - p))


def outlier_score(g: Graph, detector: Any, x: Value) -> Value:
    """An outlier detector's `-score_samples`."""
    return predict(detector, g, features_of(x)).value
