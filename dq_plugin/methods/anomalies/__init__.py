"""Find records that are rare, that do not fit together, or that resemble those confirmed by reviewers."""

from dq_plugin.methods.anomalies.cade import Cade
from dq_plugin.methods.anomalies.forest_net import ForestNet
from dq_plugin.methods.anomalies.isolation import Isolation
from dq_plugin.methods.anomalies.mismatch import Mismatch

__all__ = ["Cade", "ForestNet", "Isolation", "Mismatch"]
