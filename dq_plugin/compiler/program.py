"""A graph as layers of named SQL steps, and the two ways to write them out."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dq_plugin.db.quoting import literal

ROW = "_dq_s"
"""What steps call the layer before them, be it a CTE or a lambda's struct."""

_LIGHT_PER_COLUMN, _LIGHT_COLUMNS, _LIGHT_BASE = 40, 50, 100
_MOST_LAMBDA_WORK = 50_000
_MOST_MERGES = 3
"""Merging layers deepens an expression, which DuckDB limits."""

_Steps = Mapping[str, str]
_READ = re.compile(rf"'[^']*'|{ROW}\.(\w+)")
"""A step's name where it is read. A text constant may look like one."""

_OPAQUE = "coalesce(({})::DOUBLE, error('A graph gives no NULL.'))"
"""error() is volatile, which stops the optimiser from copying the steps into a filter or a top-N sort.
It would copy a step once for each use, and so take time that is exponential in the layers."""


@dataclass(frozen=True)
class Layer:
    """Steps that depend only on earlier layers, and the earlier steps that later layers still read."""

    steps: Mapping[str, str]
    kept: Sequence[str]


@dataclass(frozen=True)
class Program:
    """`columns` maps the first steps' names to the graph inputs that they hold."""

    columns: Mapping[str, str]
    layers: Sequence[Layer]
    results: Sequence[str]
    operations: float

    @property
    def is_heavy(self) -> bool:
        """Whether there is so much work for each column that handing the columns to a UDF pays."""
        return self.operations > _LIGHT_BASE + _LIGHT_PER_COLUMN * min(len(self.columns), _LIGHT_COLUMNS)

    @property
    def suits_lambdas(self) -> bool:
        """Each read from a row, or from a lambda's layer, costs as much as that is wide."""
        width = max([len(self.columns), *(len(layer.steps) + len(layer.kept) for layer in self.layers)])
        return not self.is_heavy and self.operations * width <= _MOST_LAMBDA_WORK

    def table(self, source: str, inputs: Mapping[str, str], names: Sequence[str]) -> str:
        """A query that adds the results, under these names, to the rows of `source`."""
        results = _aliased({name: _OPAQUE.format(x) for name, x in zip(names, self.results, strict=True)})
        return self._chain(f"SELECT *, {_aliased(self._fed(inputs))} FROM {source}", f"*, {results}")

    def scalar(self, inputs: Mapping[str, str]) -> str:
        """An expression for the results, as a DOUBLE list. It may repeat each of the `inputs` many times."""
        results = "[" + ", ".join(f"({result})::DOUBLE" for result in self.results) + "]"
        if not self.suits_lambdas:
            # The price of a subquery is the order of rows.
            return f"({self._chain(f'SELECT {_aliased(self._fed(inputs))}', results)})"
        layers = [{name: f"{ROW}.{name}" for name in x.kept} | dict(x.steps) for x in self.layers]
        first, *later = _merged(self._fed(inputs), [*layers, {"": results}])
        if not later:
            return first[""]
        values = f"[{_struct(first)}]"
        for body in [*map(_struct, later[:-1]), results]:
            values = f"list_transform({values}, lambda {ROW}: {body})"
        return f"{values}[1]"

    def _fed(self, inputs: Mapping[str, str]) -> dict[str, str]:
        # A constant model reads no column, and SQL has no empty struct.
        return {step: inputs[name] for step, name in self.columns.items()} or {"_dq_v": "0"}

    def _chain(self, first: str, selected: str) -> str:
        steps = ", ".join(
            f"_dq_{i + 1} AS (SELECT *, {_aliased(layer.steps)} FROM _dq_{i} AS {ROW})"
            for i, layer in enumerate(self.layers)
        )
        last = f"SELECT {selected} FROM _dq_{len(self.layers)} AS {ROW}"
        body = f"WITH {steps} {last}" if steps else last
        # Kept as text, the steps cost nothing until they are used. Parsed, they would slow every opening.
        return f"WITH _dq_0 AS ({first}) FROM query({literal(body)})"


def _merged(inputs: _Steps, layers: Sequence[_Steps]) -> list[_Steps]:
    """Paste the inputs into the first layer, and that into the next for as long as little is repeated.

    The first layer needs no lambda. DuckDB optimises nothing within one, so that work there takes four
    times as long.
    """
    first, *later = _pasted(inputs, layers[0]), *layers[1:]
    length = _length(first, *later[:1])
    for _ in range(_MOST_MERGES):
        # The text, and so the work, may double. A wide layer is worth more, as it is slower to read.
        growth = max(2, len(first) / 2)
        if not later or _length(merged := _pasted(first, later[0])) > growth * length:
            break
        first, later = merged, later[1:]
    return [first, *later]


def _pasted(earlier: _Steps, steps: _Steps) -> _Steps:
    return {
        name: _READ.sub(lambda x: f"({earlier[x[1]]})" if x[1] else x[0], text)
        for name, text in steps.items()
    }


def _length(*layers: _Steps) -> int:
    return sum(len(text) for steps in layers for text in steps.values())


def _aliased(steps: Mapping[str, str]) -> str:
    return ", ".join(f"{text} AS {name}" for name, text in steps.items())


def _struct(fields: Mapping[str, str]) -> str:
    return "{" + ", ".join(f"{literal(name)}: {text}" for name, text in fields.items()) + "}"
