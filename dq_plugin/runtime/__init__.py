"""Run graphs outside SQL: in numba where that is quicker, and else in onnxruntime.

Importing this package, or its `udf` module, loads none of them.
"""
