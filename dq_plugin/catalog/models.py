"""Activate and export stored models."""

import os
from pathlib import Path

from duckdb import DuckDBPyConnection

from dq_plugin import catalog
from dq_plugin.catalog.connection import enable
from dq_plugin.catalog.disclosure import Held, held_values
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import SettingError
from dq_plugin.db.files import new_file


@with_default_settings
def activate(con: DuckDBPyConnection, name: str, version: int) -> None:
    """Switch a model's functions and views to a stored version."""
    catalog.activate(enable(con), name, version)


@with_default_settings
def export(
    con: DuckDBPyConnection, name: str, path: str | os.PathLike[str], *, version: int | None = None
) -> dict[str, Held]:
    """Write a model's active version, or the given one, as an ONNX file that runs alone in onnxruntime.

    Returns:
        The columns whose values the file holds: their `categories`, their cells in training `rows`, or a
        monitor's scaled `windows`. Of other columns it holds only cut points and statistics.
    """
    model = catalog.load(enable(con), name, version)
    graph = catalog.load_graph(con, model)
    if Path(path).exists() and Path(path).suffix.lower() != ".onnx":
        raise SettingError(f'"{path}" exists and is no .onnx file, so it stays. Give another path.')
    with new_file(con, Path(path)) as new:
        new.write_bytes(graph)
    return held_values(model, graph)
