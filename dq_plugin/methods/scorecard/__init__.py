"""Credit scorecards: supervised bins, weight of evidence, a logistic regression and points."""

from dq_plugin.methods.scorecard.estimator import Scorecard

__all__ = ["Scorecard"]
