"""Bayes diagnostics from counts in the database."""

from dq_plugin.methods.bayes.method import Bayes

__all__ = ["Bayes"]
