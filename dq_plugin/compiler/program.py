"""A graph as layers of named SQL steps, and the two ways to write them out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dq_plugin.db.quoting import literal

ROW = "_dq_s"
"""What steps call the layer before them, be it a CTE or a lambda's struct."""

_LIGHT_PER_COLUMN, _LIGHT_COLUMNS, _LIGHT_BASE = 40, 50, 100
_MOST_LAMBDA_WORK = 50_000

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
        """In a lambda, each read of a step costs as much as its whole layer is wide."""
        width = max([len(self.columns), *(len(layer.steps) + len(layer.kept) for layer in self.layers)])
        return not self.is_heavy and self.operations * width <= _MOST_LAMBDA_WORK

    def table(self, source: str, inputs: Mapping[str, str], names: Sequence[str]) -> str:
        """A query that adds the results, under these names, to the rows of `source`."""
        results = _aliased({name: _OPAQUE.format(x) for name, x in zip(names, self.results, strict=True)})
        return self._chain(f"SELECT *, {_aliased(self._fed(inputs))} FROM {source}", f"*, {results}")

    def scalar(self, inputs: Mapping[str, str]) -> str:
        """An expression for the results, as a DOUBLE list."""
        results = "[" + ", ".join(f"({result})::DOUBLE" for result in self.results) + "]"
        if not self.suits_lambdas:
            # The price of a subquery is the order of rows.
            return f"({self._chain(f'SELECT {_aliased(self._fed(inputs))}', results)})"
        values = f"[{_struct(self._fed(inputs))}]"
        for layer in self.layers:
            fields = {name: f"{ROW}.{name}" for name in layer.kept} | dict(layer.steps)
            values = f"list_transform({values}, lambda {ROW}: {_struct(fields)})"
        return f"list_transform({values}, lambda {ROW}: {results})[1]"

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


def _aliased(steps: Mapping[str, str]) -> str:
    return ", ".join(f"{text} AS {name}" for name, text in steps.items())


def _struct(fields: Mapping[str, str]) -> str:
    return "{" + ", ".join(f"{literal(name)}: {text}" for name, text in fields.items()) + "}"
