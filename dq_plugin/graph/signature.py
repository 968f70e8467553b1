"""What a record model reads and what it gives, in terms that need no ONNX to understand."""

import math
from dataclasses import dataclass
from typing import Literal

from dq_plugin.db import types
from dq_plugin.db.quoting import identifier, literal

MISSING_TEXT = "\uffff"
"""Stands for NULL in a graph's text inputs, as NaN does in its numbers: ONNX strings have no NULL."""

Feed = Literal["number", "text", "digits"]
"""How a column enters a graph. `digits` is text made of whole numbers that are too long for a double."""

OutputKind = Literal["number", "flag", "label", "map", "names", "detail"]
"""How an output shows in SQL: as DOUBLE, BOOLEAN, the label at that index, a MAP from each label to its
number, or the list of labels whose number is not 0. A `detail` is no column, but serves a function."""

_FUNCTION_OUTPUTS = {
    "score": ("dq_score",),
    "reasons": ("dq_effects", "dq_expected", "dq_context"),
}


def feed_of(sql_type: str) -> Feed | None:
    """How a column of this type enters a graph, or None if it cannot."""
    if types.is_number(sql_type) or sql_type == "BOOLEAN":
        return "number"
    return "text" if types.is_text(sql_type) else None


@dataclass(frozen=True)
class Input:
    """A column that a model reads. `type` is its SQL type at training."""

    name: str
    type: str
    feed: Feed
    categorical: bool

    @property
    def is_text(self) -> bool:
        return self.feed != "number"

    @property
    def missing(self) -> str | float:
        """What stands for NULL in the graph."""
        return MISSING_TEXT if self.is_text else math.nan

    def fed(self, reference: str) -> str:
        """SQL for the graph's value of this column, which `reference` stands for. It checks the type."""
        return f"{self._macro}({reference}, error({self._complaint}))"

    def fed_from_table(self, alias: str) -> str:
        """The same within a table macro. Unqualified, a column `tbl` would be taken for the parameter."""
        return self.fed(f"{alias}.{identifier(self.name)}")

    def fed_from_row(self) -> str:
        """The same within a scalar macro, whose row is `r`.

        It complains by a cast that fails, since error() is volatile, and so barred from a window's ORDER BY.
        """
        return f"{self._macro}({self.field}, {self._complaint}::DOUBLE)"

    @property
    def field(self) -> str:
        """This column of a macro's row `r`. DuckDB does not substitute `r.name` within a subquery."""
        return f"r[{literal(self.name)}]"

    @property
    def _macro(self) -> str:
        precision = "float" if self.type == "FLOAT" else "double"
        return f"_dq_feed_{self.feed if self.is_text else precision}"

    @property
    def _complaint(self) -> str:
        return f"_dq_changed_type({literal(self.name)}, '{'text' if self.feed == 'text' else 'numbers'}')"

    def label(self, value: float | str) -> str:
        """A graph's value of this column, as the user would write it."""
        if isinstance(value, str):
            return value
        if self.type == "BOOLEAN":
            return "true" if value else "false"
        return repr(float(value)).removesuffix(".0")


@dataclass(frozen=True)
class Output:
    """A graph output of shape [rows, width]."""

    name: str
    kind: OutputKind
    width: int
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Function:
    """A method's own SQL function, `NAME_<name>`, which presents a `detail` output.

    `definition` is what follows the name in CREATE MACRO. In it, `$values(r)` is the output's list for the
    row `r`, and `$labels` are its labels.
    """

    name: str
    output: str
    definition: str


@dataclass(frozen=True)
class Signature:
    """It is empty for a model that scores no single rows."""

    inputs: tuple[Input, ...] = ()
    outputs: tuple[Output, ...] = ()
    functions: tuple[Function, ...] = ()

    def parts(self) -> dict[str, tuple[Output, ...]]:
        """The outputs behind each SQL function. Parts run apart, so that a score never pays for reasons."""
        named = {output.name: output for output in self.outputs}
        wanted = {
            "apply": tuple(output.name for output in self.outputs if output.kind != "detail"),
            **_FUNCTION_OUTPUTS,
            **{function.name: (function.output,) for function in self.functions},
        }
        parts = {part: tuple(named[x] for x in names if x in named) for part, names in wanted.items()}
        return {part: outputs for part, outputs in parts.items() if outputs}

    def apply_columns(self) -> list[str]:
        """The names under which a model's private table macro gives its outputs' columns."""
        return [f"_dq_o{i + 1}" for i in range(sum(output.width for output in self.parts()["apply"]))]
