"""Failing rows, findings and questions go out to a spreadsheet, and reviewers' verdicts come back."""

from dq_plugin.reviewing.exporting import export_failures
from dq_plugin.reviewing.importing import Imported, import_verdicts

__all__ = ["Imported", "export_failures", "import_verdicts"]
