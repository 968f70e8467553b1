"""What a record model reads and what it gives, in terms that need no ONNX to understand."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from dq_plugin.db import types
from dq_plugin.db.quoting import identifier, literal

MISSING_TEXT = "\uffff"
"""Stands for NULL in a graph's text inputs, as NaN does in its numbers: ONNX strings have no NULL."""

Feed = Literal["number", "text", "digits", "date"]
"""How a column enters a graph. `digits` is text made of whole numbers that are too long for a double. A
`date` is the seconds since 1970 began, in UTC if it has a time zone."""

Unit = Literal["minute", "hour", "day", "year"]
DAY = 86_400.0
SECONDS: dict[Unit, float] = {"minute": 60.0, "hour": 3600.0, "day": DAY, "year": 365.25 * DAY}
LEAP_ALLOWANCE = 0.75 * DAY
"""The most by which whole calendar years fall short of average ones. With it, no birthday counts late."""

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
class Gap:
    """What a model takes from a date: how long after another it lies, or before if it `is_earlier`."""

    other: str
    other_type: str
    unit: Unit
    is_earlier: bool


@dataclass(frozen=True)
class Input:
    """A column that a model reads. `type` is its SQL type at training.

    A date without a `gap` only serves to measure others from.
    """

    name: str
    type: str
    feed: Feed
    categorical: bool
    gap: Gap | None = None

    @property
    def is_text(self) -> bool:
        return self.feed in ("text", "digits")

    @property
    def missing(self) -> str | float:
        """What stands for NULL in the graph."""
        return MISSING_TEXT if self.is_text else math.nan

    def fed(self, reference: str, *, nullable: bool = False) -> str:
        """SQL for the graph's value of this column, which `reference` stands for. It checks the type.

        If it is `nullable`, NULL may be left as it is.
        """
        return f"{self._feeder(nullable)}({reference}, error({self._complaint}))"

    def fed_from_table(self, alias: str, *, nullable: bool = False) -> str:
        """The same within a table macro. Unqualified, a column `tbl` would be taken for the parameter."""
        return self.fed(f"{alias}.{identifier(self.name)}", nullable=nullable)

    def fed_from_row(self, *, nullable: bool = False) -> str:
        """The same within a scalar macro, whose row is `r`.

        It complains by a cast that fails, since error() is volatile, and so barred from a window's ORDER BY.
        """
        return f"{self._feeder(nullable)}({self.field}, {self._complaint}::DOUBLE)"

    def read_from_row(self) -> str:
        """The same without the check, which takes DuckDB ten times as long to plan."""
        return f"_dq_input_{self._form}({self.field})"

    def check_in_row(self) -> str:
        """The check alone, as a branch of a CASE whose result is a DOUBLE list."""
        fits = {"text": "_dq_is_text", "date": "_dq_is_moment"}.get(self.feed, "_dq_feeds_number")
        return f"WHEN NOT {fits}({self.field}) AND {self.field} IS NOT NULL THEN [{self._complaint}::DOUBLE]"

    @property
    def ends(self) -> tuple["Input", "Input"]:
        """The dates from which and to which its gap runs."""
        assert self.gap
        other = Input(self.gap.other, self.gap.other_type, "date", categorical=False)
        return (self, other) if self.gap.is_earlier else (other, self)

    @property
    def is_by_day(self) -> bool:
        """Whether its gap ignores the time of day, as it must if one of the two dates has none."""
        return any(each.type == "DATE" for each in self.ends)

    def measured(self, fed: Callable[["Input"], str]) -> str:
        """SQL for what a model learns from: the column, or a date's gap. `fed` gives the SQL of an input."""
        if not self.gap:
            return fed(self)
        start, end = map(fed, self.ends)
        if self.is_by_day:
            start, end = (f"floor({each} / {literal(DAY)}) * {literal(DAY)}" for each in (start, end))
        if self.gap.unit == "year":
            return f"floor(({end} - {start} + {literal(LEAP_ALLOWANCE)}) / {literal(SECONDS['year'])})"
        return f"(({end} - {start}) / {literal(SECONDS[self.gap.unit])})"

    @property
    def title(self) -> str:
        """What a person would call what is `measured`."""
        if not self.gap:
            return self.name
        return f"{self.gap.unit}s from {self.ends[0].name} to {self.ends[1].name}"

    @property
    def field(self) -> str:
        """This column of a macro's row `r`. DuckDB does not substitute `r.name` within a subquery."""
        return f"r[{literal(self.name)}]"

    def _feeder(self, nullable: bool) -> str:
        return f"_dq_{'nullable' if nullable and self._form in ('double', 'text') else 'feed'}_{self._form}"

    @property
    def _form(self) -> str:
        precision = "float" if self.type == "FLOAT" else "double"
        return precision if self.feed == "number" else self.feed

    @property
    def _complaint(self) -> str:
        held = {"text": "text", "date": "dates"}.get(self.feed, "numbers")
        return f"_dq_changed_type({literal(self.name)}, '{held}')"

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

    @property
    def features(self) -> tuple[Input, ...]:
        """The inputs that reasons and drift describe. The others, which come last, are dates with no gap."""
        return tuple(column for column in self.inputs if column.feed != "date" or column.gap)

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
