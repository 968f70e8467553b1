"""Add fitted scikit-learn estimators, LightGBM and XGBoost models, and other tools' ONNX graphs, to a graph.

Our own converters cover what skl2onnx rounds to float32, cannot write in doubles, or makes slow: trees,
imputers, scalers, encoders and the layers that follow an encoder. skl2onnx converts the rest.
"""

from dq_plugin.conversion import wrappers as wrappers  # Importing it registers its converters.
