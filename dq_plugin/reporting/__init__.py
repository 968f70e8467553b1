"""One HTML page with the checks, their history, and each model's plots."""

from dq_plugin.reporting.page import report

__all__ = ["report"]
