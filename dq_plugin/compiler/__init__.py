"""Compile an ONNX graph to plain SQL. The compiler knows operators, and nothing of methods.

`translate` turns the graph into expressions, `schedule` names those that are used twice, and a `Program`
writes the named steps as a query or as one expression.
"""
