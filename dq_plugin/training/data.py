"""The training rows, as a method sees them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import row, value
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.sqlfiles import query
from dq_plugin.graph.signature import Input

TARGET, WEIGHT = "_dq_target", "_dq_weight"
MAX_LEVELS = 500_000
_CLOCK_DRIFT = 1e-4
"""The share of the rows that a condition on now() may gain between two passes. A random draw moves more."""


@dataclass
class TrainingData:
    """The rows stay in DuckDB. A method aggregates them there, or fetches a sample.

    Attributes:
        rows: The name of a TEMP view of the training rows. It has the table's columns, then `TARGET` if
            there is one (BOOLEAN and true for bad, or VARCHAR for labels), and `WEIGHT` if there is one.
        n: The number of those rows.
        inputs: The columns to learn from.
        chosen: Whether the plugin chose them, as it does without `features=`.
        asked: For a finished model, each of its features: the column's name, or why it cannot be read.
        left_out: The reason for each column that is no input. A method adds those that it drops.
        nulls: The count of missing values in each number or text that was profiled.
        figures: What is known of the rows, for the model's training figures.
        progress: Takes a few words on what is being done.
    """

    con: DuckDBPyConnection
    table: str
    rows: str
    n: int
    has_target: bool
    has_weight: bool
    progress: Callable[[str], None]
    inputs: Sequence[Input] = ()
    chosen: bool = False
    asked: list[str | DataError] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    nulls: dict[str, int] = field(default_factory=dict)
    figures: dict[str, Any] = field(default_factory=dict)
    _levels: dict[str, tuple[list[Any], NDArray[np.int64]]] = field(default_factory=dict)

    def fed(self, column: Input) -> str:
        """SQL over `rows` for an input as a graph sees it: a DOUBLE or NaN, or text or `MISSING_TEXT`.

        For a date with a gap, it is that gap.
        """
        return column.measured(lambda each: each.fed(identifier(each.name)))

    @property
    def weighed(self) -> str:
        """SQL for whether a row counts. One with a weight of 0 does not."""
        return f"{WEIGHT} > 0" if self.has_weight else "true"

    def weights(self, sample: pa.Table) -> NDArray[np.float64]:
        """The weights of a sample's rows, which are 1 if none were given."""
        return np.asarray(sample[WEIGHT]) if self.has_weight else np.ones(len(sample))

    def note(self, sentence: str) -> None:
        """Tell the user something in the summary, and keep it among the model's figures."""
        if sentence not in (notes := self.figures.setdefault("notes", [])):
            notes.append(sentence)

    def leave_out(self, reasons: Mapping[str, str]) -> None:
        """Take these columns out of the inputs."""
        self.left_out |= reasons
        self.inputs = [column for column in self.inputs if column.name not in reasons]

    def require_same(self, count: int, again: int) -> None:
        """Refuse rows that two passes counted differently."""
        if not math.isclose(count, again, rel_tol=_CLOCK_DRIFT):
            raise DataError(
                f'The training rows of "{self.table}" change each time they are read, as with random() or '
                "USING SAMPLE in a view. Store them with CREATE TABLE ... AS, and train on that table."
            )

    def levels(self, column: Input) -> tuple[list[Any], NDArray[np.int64]]:
        """A column's distinct values in all the rows, commonest first, and their counts. Missing is none."""
        if column.name not in self._levels:
            missing = literal(column.missing)
            counts = query(
                "training/levels", x=self.fed(column), rows=self.rows, missing=missing, most=MAX_LEVELS + 1
            )
            found = self.con.sql(counts).to_arrow_table()
            if len(found) > MAX_LEVELS:
                raise DataError(
                    f'Column "{column.name}" is over the limit of {MAX_LEVELS:,} categories. Exclude it.'
                )
            self._levels[column.name] = found["level"].to_pylist(), found["n"].to_numpy()
        return self._levels[column.name]

    def ranges(self, columns: Sequence[Input], where: str = "true") -> dict[str, tuple[float, float]]:
        """Each number's lowest and highest finite value in all the rows, or 0 if it has none."""
        if not columns:
            return {}
        cells = ", ".join(f"{self.fed(column)} AS c{i}" for i, column in enumerate(columns))
        ends = row(self.con, query("training/ranges", cells=cells, rows=f"{self.rows} WHERE {where}"))
        return {x.name: (ends[i] or 0.0, ends[len(columns) + i] or 0.0) for i, x in enumerate(columns)}

    def complete(self, columns: Sequence[Input]) -> list[str]:
        """The names of those that are missing in no row, apart from rows with a weight of 0."""
        # The profile has counted the NULLs of most columns, but without their weights.
        known = {name: not n for name, n in self.nulls.items() if not (n and self.has_weight)}
        if rest := [column for column in columns if column.name not in known]:
            tests = (f"bool_and({x.fed(identifier(x.name))} <> {literal(x.missing)})" for x in rest)
            found = row(self.con, f"SELECT {', '.join(tests)} FROM {self.rows} WHERE {self.weighed}")
            known |= {x.name: is_complete for x, is_complete in zip(rest, found, strict=True)}
        return [column.name for column in columns if known[column.name]]

    def select_list(self, inputs: Iterable[Input]) -> str:
        """SQL for the inputs as a graph sees them, `TARGET` and `WEIGHT`."""
        columns = [f"{self.fed(column)} AS {identifier(column.name)}" for column in inputs]
        return ", ".join(columns + [TARGET] * self.has_target + [WEIGHT] * self.has_weight)

    def sample(
        self, size: int, seed: int = 0, *, where: str = "true", inputs: Sequence[Input] = ()
    ) -> pa.Table:
        """Up to `size` rows in a shuffled order: the inputs as a graph sees them, `TARGET` and `WEIGHT`.

        The same rows and seed give the same sample. If all of them fit, their order makes no difference.
        """
        picked = self.sample_query(self.select_list(inputs or self.inputs), size, seed, where)
        table = self.con.sql(f"FROM ({picked}) ORDER BY hash(row(*COLUMNS(*)))").to_arrow_table()
        if where == "true":
            self.require_same(min(self.n, size), len(table))
        return table.take(np.random.default_rng(seed).permutation(len(table)))

    def sample_query(self, columns: str, size: int, seed: int = 0, where: str = "true") -> str:
        n = self.n if where == "true" else value(self.con, f"SELECT count(*) FROM {self.rows} WHERE {where}")
        if n <= size:
            return f"SELECT {columns} FROM {self.rows} WHERE {where}"
        share = literal((size + 8 * math.sqrt(size) + 30) / n)
        return query(
            "training/sample",
            columns=columns,
            rows=self.rows,
            condition=where,
            size=size,
            share=share,
            seed=int(seed),
        )
