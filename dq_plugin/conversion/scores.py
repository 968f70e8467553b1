"""A fitted estimator's score for a matrix of features, as the methods use it."""

from typing import Any

import numpy as np

from dq_plugin.conversion.estimators import no_score, predict
from dq_plugin.conversion.features import features_of
from dq_plugin.graph import Graph, Value


def log_odds(g: Graph, classifier: Any, x: Value, *, least: float = 1e-6) -> Value:
    """A binary classifier's log odds of its second class.

    Where only a probability is at hand, it is kept `least` away from 0 and 1.
    """
    if not hasattr(classifier, "predict_proba"):
        raise no_score(classifier)
    prediction = predict(classifier, g, features_of(x))
    if prediction.log_odds is not None:
        return prediction.log_odds
    p = g.clip(prediction.value, least, np.float64(1) - least)
    return g.log(p / (1 - p))


def outlier_score(g: Graph, detector: Any, x: Value) -> Value:
    """An outlier detector's `-score_samples`."""
    return predict(detector, g, features_of(x)).value
