"""Write a model as an ONNX file, and say which columns' values that holds."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from duckdb import DuckDBPyConnection

from dq_plugin.catalog.connection import ensure_enabled
from dq_plugin.catalog.versions import Model, load, load_graph
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import ModelError, SettingError
from dq_plugin.db.files import new_file

Held = Literal["categories", "rows", "windows"]

_WORDING: dict[Held, str] = {
    "rows": "training rows themselves, with their values of",
    "categories": "the distinct values of",
    "windows": "scaled windows, without times or series names, of",
}


@with_default_settings
def export(
    con: DuckDBPyConnection, name: str, path: str | os.PathLike[str], *, version: int | None = None
) -> dict[str, Held]:
    """Write a model's active version, or the given one, as an ONNX file that runs alone in onnxruntime.

    Returns:
        The columns whose values the file holds: their `categories`, their cells in training `rows`, or a
        monitor's scaled `windows`. Of other columns it holds only cut points and statistics.
    """
    model = load(ensure_enabled(con), name, version)
    graph = load_graph(con, model)
    if not graph:
        raise ModelError(f'Monitor "{model.name}" has no network to export. Train it with forecast="lstm".')
    if Path(path).exists() and Path(path).suffix.lower() != ".onnx":
        raise SettingError(f'"{path}" exists and is no .onnx file, so it stays. Give another path.')
    with new_file(con, Path(path)) as new:
        new.write_bytes(graph)
    return _held_values(model, graph)


def _held_values(model: Model, graph: bytes) -> dict[str, Held]:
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
    if any(output.kind == "label" and output.name != "dq_grade" for output in model.signature.outputs):
        held[target] = "categories"
    return held


def described(held: Mapping[str, Held]) -> str:
    """What `export` returns, in sentences."""
    lines = [
        f"It holds {wording}: {', '.join(names)}."
        for kind, wording in _WORDING.items()
        if (names := [name for name in held if held[name] == kind])
    ]
    rest = "Otherwise it holds only" if held else "It holds no column's values, only"
    return "\n".join([*lines, f"{rest} cut points and statistics, such as medians and counts by category."])
