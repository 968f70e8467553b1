"""Run graphs outside SQL: trees and text look-ups in numba, and all else in onnxruntime.

Importing this package, or its `udf` module, loads none of them.
"""
