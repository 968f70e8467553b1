"""A log of what a model said of each row, which no retraining changes."""

from dq_plugin.decisions.scoring import Scored, score

__all__ = ["Scored", "score"]
