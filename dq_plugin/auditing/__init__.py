"""Run checks, keep their history, and let reviewers clear the failing rows."""

from dq_plugin.auditing.history import prune
from dq_plugin.auditing.results import Result, Run
from dq_plugin.auditing.review import export_failures, import_verdicts
from dq_plugin.auditing.runner import audit

__all__ = ["Result", "Run", "audit", "export_failures", "import_verdicts", "prune"]
