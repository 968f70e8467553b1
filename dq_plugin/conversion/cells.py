"""The columns that pass between a pipeline's steps.

They stay symbolic until a step needs numbers. So text can reach its encoder, and a one-hot column for each
of 50,000 categories costs one look-up, unless a tree asks for it.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dq_plugin.errors import DataError
from dq_plugin.graph import Graph, Value


@dataclass(frozen=True)
class Raw:
    """A table's column, and the category that an imputer puts in place of NULL."""

    name: str
    fill: Any = None


@dataclass(frozen=True)
class Slice:
    """One column of a computed matrix."""

    source: Value
    position: int


@dataclass(frozen=True)
class Indicator:
    """1 where `source`, a whole number below `slots`, equals `position`, and else 0."""

    source: Value
    position: int
    slots: int


Cell = Raw | Slice | Indicator | DataError
"""An error stands for a column that cannot be read. It is raised only if a step reads it."""


def cells_of(x: Value) -> list[Cell]:
    return [Slice(x, position) for position in range(x.width)]


def is_text(g: Graph, cell: Cell) -> bool:
    return isinstance(cell, Raw) and g.inputs[cell.name].is_text


def matrix(g: Graph, cells: Sequence[Cell]) -> Value:
    """The cells as numbers, in as few operations as their order allows."""
    parts = []
    for _, group in itertools.groupby(cells, lambda x: (type(x), getattr(x, "source", None))):
        run: list[Any] = list(group)
        if isinstance(run[0], DataError):
            raise run[0]
        if isinstance(run[0], Raw):
            parts.append(_raw_matrix(g, run))
        elif isinstance(run[0], Slice):
            parts.append(run[0].source[[cell.position for cell in run]])
        else:
            parts.append(g.cast(g.equal(run[0].source, [cell.position for cell in run])))
    return g.concat(parts)


def affine(g: Graph, cells: Sequence[Cell], weights: ArrayLike, bias: ArrayLike) -> Value:
    """`cells @ weights + bias`. The indicators of one category become a look-up of their weights."""
    rows = np.asarray(weights, dtype=np.float64).reshape(len(cells), -1)
    dense = [i for i, cell in enumerate(cells) if not isinstance(cell, Indicator)]
    tables: dict[Value, Any] = {}
    for cell, row in zip(cells, rows, strict=True):
        if isinstance(cell, Indicator):
            if cell.source not in tables:
                tables[cell.source] = np.zeros((cell.slots, len(row)))
            tables[cell.source][cell.position] += row
    terms = [matrix(g, [cells[i] for i in dense]) @ rows[dense]] if dense else []
    terms += [g.take(table, source) for source, table in tables.items()]
    return sum(terms[1:], terms[0]) + bias


def categorise(g: Graph, cell: Cell, levels: Sequence[Any]) -> Value:
    """The cell's position among `n` levels; `n` if it is missing, and `n + 1` if unseen."""
    if isinstance(cell, Raw) and levels and is_text(g, cell) != isinstance(levels[0], str):
        held = "numbers" if is_text(g, cell) else "text"
        raise DataError(f'Column "{cell.name}" held {held} when the model was fitted. Cast it in a view.')
    if not isinstance(cell, Raw):
        return g.lookup(matrix(g, [cell]), [*levels, np.nan])
    position = g.category(cell.name, levels)
    if cell.fill is None:
        return position
    filled = list(levels).index(cell.fill) if cell.fill in levels else len(levels) + 1
    return g.where(g.equal(position, len(levels)), filled, position)


def _raw_matrix(g: Graph, cells: Sequence[Raw]) -> Value:
    for cell in cells:
        if is_text(g, cell):
            raise DataError(
                f'Column "{cell.name}" is text, but the model reads it as a number. Cast it in a view.'
            )
    x = g.concat([g.inputs[cell.name] for cell in cells])
    fills = [np.nan if cell.fill is None else cell.fill for cell in cells]
    return x if np.isnan(fills).all() else g.fill(x, fills)
