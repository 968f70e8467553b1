"""What a converted model gives for each row."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from dq_plugin.conversion.contributions import Explain, unexplained
from dq_plugin.graph import Graph, Value

TIE = 1e-12
"""Scores this close, relatively, differ only by the order in which an engine adds them up."""


@dataclass(frozen=True)
class Prediction:
    """A model's score and its decision.

    Attributes:
        value: The probability of the second of two classes, or of each of more, a regressor's prediction,
            or how much of an outlier the row is.
        margins: A classifier's `decision_function`.
        threshold: The least score at which the model's `predict` gives the second class, or an outlier.
        choice: The position of the class that `predict` gives, where it does not follow from the score.
        votes: Whether the value is a share of votes, from a model that gives no probability.
        recount: Writes a slower `choice`, which breaks ties of fractions as the original's rounding does.
        explain: Writes each column's contributions to the sum that the score rises with.
    """

    kind: Literal["classifier", "regressor", "outlier detector"]
    value: Value
    classes: Sequence[Any] = ()
    log_odds: Value | None = None
    margins: Value | None = None
    threshold: float | None = None
    choice: Value | None = None
    votes: bool = False
    recount: Callable[[], Value] | None = None
    explain: Explain = unexplained

    def probabilities(self) -> Value:
        """A column for each class."""
        return self.value.graph.concat([1 - self.value, self.value]) if self.value.width == 1 else self.value

    def decision(self) -> Value | None:
        """The position of the predicted class, or 1 for an outlier. NaN goes with a missing score."""
        g, value = self.value.graph, self.value
        if self.choice is not None:
            position = self.choice
        elif self.threshold is not None:
            position = g.cast(value >= self.threshold)
        elif self.kind == "classifier":
            position = leader(g, value)
        else:
            return None
        return g.unless_missing(g.sum(value), position)


def above(score: float) -> float:
    """The threshold that a tie with this score does not reach."""
    return math.nextafter(score + TIE * abs(score), math.inf)


def at_least(score: float) -> float:
    """The threshold that a tie with this score reaches."""
    return score - TIE * abs(score)


def leader(g: Graph, scores: Value) -> Value:
    """The column of the highest score. Of those that tie, the first leads, as in scikit-learn."""
    top = g.max(scores)
    return g.argmax(g.cast(scores >= top - TIE * abs(top)))


def of_probabilities(probabilities: Value, classes: Sequence[Any]) -> Prediction:
    if len(classes) == 2:
        return Prediction("classifier", probabilities[-1], classes, threshold=above(0.5))
    return Prediction("classifier", probabilities, classes)


def of_margins(g: Graph, margins: Value, classes: Sequence[Any]) -> Prediction:
    """Probabilities by the logistic function, or by softmax."""
    if margins.width == 1:
        return Prediction("classifier", g.sigmoid(margins), classes, margins, margins, above(0.5))
    return Prediction("classifier", g.softmax(margins), classes, margins=margins)
