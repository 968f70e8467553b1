"""Run checks, keep their history, and let reviewers clear the failing rows."""

from dq_plugin.auditing.history import prune
from dq_plugin.auditing.results import Result, Run
from dq_plugin.auditing.runner import audit

__all__ = ["Result", "Run", "audit", "prune"]
