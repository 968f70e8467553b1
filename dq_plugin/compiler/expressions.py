"""SQL expressions as a graph, so that a value used twice can be computed once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dq_plugin.db.errors import ModelError
from dq_plugin.db.quoting import literal

MAX_OPERATIONS = 150_000
"""The most operations (a tree's split is one) in a model's SQL. DuckDB plans some 15,000 a second."""

CONSTANTS_PER_OPERATION = 20


class NoSqlForm(ModelError):
    """The graph cannot run as plain SQL. The message completes "it has no SQL form, as ..."."""


@dataclass(frozen=True, eq=False)
class Sql:
    """An expression, as text and other expressions in order. `operations` counts its own, not theirs."""

    pieces: tuple["str | Sql", ...]
    operations: float = 1

    @property
    def operands(self) -> list["Sql"]:
        return [piece for piece in self.pieces if isinstance(piece, Sql)]


@dataclass(frozen=True, eq=False)
class Column(Sql):
    """A graph input, which the caller supplies."""

    name: str = ""


Row = list[Sql]
"""A tensor of shape [rows, width], as an expression for each of its columns."""

Tensor = Row | NDArray[Any]
Cell = Sql | str | float | bool


def piece(cell: Cell) -> str | Sql:
    return cell if isinstance(cell, Sql) else literal(cell)


def sql(template: str, *cells: Cell) -> Sql:
    """Fill in a template such as `({0} + {1})`. A cell that is no expression is a constant."""
    parts = template.replace("}", "{").split("{")
    return Sql(tuple(piece(cells[int(part)]) if i % 2 else part for i, part in enumerate(parts)))


def joined(opening: str, cells: Iterable[Cell], closing: str) -> Sql:
    """A list of cells between two pieces of text: `joined("greatest(", cells, ")")`."""
    pieces = [part for cell in cells for part in (", ", piece(cell))][1:]
    return Sql((opening, *pieces, closing), len(pieces) / 2)


def total(cells: Sequence[Cell]) -> Sql:
    """A sum, as a balanced tree: DuckDB limits an expression's depth to 1,000."""
    if len(cells) <= 1:
        return cells[0] if cells and isinstance(cells[0], Sql) else sql("{0}", cells[0] if cells else 0.0)
    return sql("({0} + {1})", total(cells[: len(cells) // 2]), total(cells[len(cells) // 2 :]))


def constant_list(values: Sequence[Any] | NDArray[Any]) -> str:
    """A list of numbers or of text, written as one string, which DuckDB parses far sooner than a list."""
    if not isinstance(values[0], str):
        return literal(str(np.asarray(values, dtype=np.float64).tolist())) + "::DOUBLE[]"
    used = set("".join(values))
    separator = next(chr(code) for code in range(ord("|"), 0xD800) if chr(code) not in used)
    return f"string_split({literal(separator.join(values))}, {literal(separator)})"


def within_limit(operations: float) -> None:
    if operations > MAX_OPERATIONS:
        raise NoSqlForm(f"it needs more than the limit of {MAX_OPERATIONS:,} operations")
