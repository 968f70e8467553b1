"""The method of Zhang and others: an LSTM's forecast, and the vote of four detectors.

`windows` of earlier points feed the ONNX graph that `detectors` writes, and `judge` holds its outputs against
the learned `limits`. Only `learning` needs JAX. The default method imports nothing from here.
"""
