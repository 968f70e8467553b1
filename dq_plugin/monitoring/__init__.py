"""Watch metrics over time.

Rows go on a `grid`, by a `plan` for each series. `windows` of earlier points feed the ONNX graph that
`detectors` writes, and `judge` holds its outputs against the learned `limits`. `incremental` does that for a
table's unsettled rows, and `store` keeps the results. Only `learning` needs JAX.
"""
