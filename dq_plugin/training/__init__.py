"""What every record model needs before and after its own fitting: rows, columns, a threshold, a profile."""

from dq_plugin.training.data import TARGET, WEIGHT, TrainingData
from dq_plugin.training.prepare import Needs, Request, prepare

__all__ = ["TARGET", "WEIGHT", "Needs", "Request", "TrainingData", "prepare"]
