"""Add fitted scikit-learn estimators, and other tools' ONNX graphs, to a graph in doubles.

Our own converters cover what skl2onnx rounds to float32, cannot write in doubles, or makes slow: trees,
imputers, scalers, encoders and the layers that follow an encoder. skl2onnx converts the rest.
"""

from typing import Any

import numpy as np

from dq_plugin.conversion.cells import cells_of
from dq_plugin.conversion.estimators import predict
from dq_plugin.graph import Graph, Value

__all__ = ["log_odds", "outlier_score", "probability"]


def probability(g: Graph, classifier: Any, x: Value) -> Value:
    """A binary classifier's probability of its second class, for a matrix of its features."""
    return predict(classifier, g, cells_of(x)).value


def log_odds(g: Graph, classifier: Any, x: Value, *, least: float = 1e-6) -> Value:
    """The same as log odds. Where only a probability is at hand, it is kept `least` away from 0 and 1."""
    prediction = predict(classifier, g, cells_of(x))
    if prediction.log_odds is not None:
        return prediction.log_odds
    p = g.clip(prediction.value, least, np.float64(1) - least)
    return g.log(p / (1 - p))


def outlier_score(g: Graph, detector: Any, x: Value) -> Value:
    """An outlier detector's `-score_samples`."""
    return predict(detector, g, cells_of(x)).value
