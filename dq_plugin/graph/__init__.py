"""Write and read the ONNX graphs that define models."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dq_plugin.graph.builder import Graph, Value
    from dq_plugin.graph.trees import Tree

__all__ = ["Graph", "Tree", "Value"]


def __getattr__(name: str) -> Any:
    # On first use, so that reading a model's `signature` loads neither onnx nor numpy.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from dq_plugin.graph import builder, trees

    return getattr(trees if name == "Tree" else builder, name)
