"""Write and read the ONNX graphs that define models."""

from dq_plugin.graph.builder import Graph, Value
from dq_plugin.graph.trees import Tree

__all__ = ["Graph", "Tree", "Value"]
