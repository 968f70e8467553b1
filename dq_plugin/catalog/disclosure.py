"""Which columns' values a model's graph holds."""

from collections.abc import Mapping
from typing import Literal

from dq_plugin.catalog.versions import Model

Held = Literal["categories", "rows", "windows"]

_WORDING: dict[Held, str] = {
    "rows": "training rows themselves, with their values of",
    "categories": "the distinct values of",
    "windows": "scaled windows, without times or series names, of",
}


def held_values(model: Model, graph: bytes) -> dict[str, Held]:
    """Each column whose values are in the graph, and in what form."""
    import onnx

    from dq_plugin.graph import contents

    target = model.target or "the target"
    if model.kind == "series":
        return {target: "windows"}
    nodes = onnx.load_from_string(graph).graph.node
    looked_up, remembered = contents.looked_up(nodes), contents.remembered(nodes)
    held: dict[str, Held] = {}
    for column in model.signature.inputs:
        if column.name in remembered:
            held[column.name] = "rows"
        elif column.categorical or column.name in looked_up:
            held[column.name] = "categories"
    if any(output.kind == "label" for output in model.signature.outputs):
        held[target] = "categories"
    return held


def described(held: Mapping[str, Held]) -> str:
    """The same in sentences."""
    lines = [
        f"It holds {wording}: {', '.join(names)}."
        for kind, wording in _WORDING.items()
        if (names := [name for name in held if held[name] == kind])
    ]
    rest = "Otherwise it holds only" if held else "It holds no column's values, only"
    return "\n".join([*lines, f"{rest} cut points and statistics, such as medians and counts by category."])
