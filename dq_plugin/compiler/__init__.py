"""Compile an ONNX graph to plain SQL. The compiler knows operators, and nothing of methods.

`translate` turns the graph into expressions, `schedule` names those that are used twice, and a `Program`
writes the named steps as a query or as one expression.
"""

from dq_plugin.compiler.expressions import NoSqlForm
from dq_plugin.compiler.program import Program
from dq_plugin.compiler.schedule import schedule
from dq_plugin.compiler.translate import translate

__all__ = ["NoSqlForm", "Program", "schedule", "translate"]
