"""A graph under construction, beside the sample that its constants are learned from.

A feature is written once, as graph operations. Training gets its values by running that graph.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from dq_plugin.db.errors import DataError
from dq_plugin.db.wording import counted
from dq_plugin.graph import Graph, Value
from dq_plugin.graph.signature import Input
from dq_plugin.runtime.runner import evaluate
from dq_plugin.training.data import TrainingData
from dq_plugin.training.settings import whole

Array = NDArray[Any]
Owned = tuple[Sequence[int], Value]
"""A value, and for each of its columns the position of the input that it describes."""

MIN_ROWS, MAX_SAMPLE = 10, 1_000_000
SAMPLING = {"sample": whole(MIN_ROWS, MAX_SAMPLE), "seed": whole(0, 2**31 - 1)}
TREES = whole(1, 1000)
LARGEST = 1e100
"""Numbers are clipped here, infinities too, so that their squares stay finite."""
OFF_THE_VALUES = 1e-9
"""Added to the features that trees learn from. A split then never lies on a value that many rows share,
which engines may round either way."""

_MOST_DEVIATIONS = 1e9
_UNREMARKABLE_SHARE = 0.05
_FAINT = 0.15


@dataclass(frozen=True, eq=False)
class Category:
    """A column of codes. Rank 0 is the missing value, then come the known values, commonest first.

    Attributes:
        owner: The position of its input.
        sql: Its value, over the training rows.
        keys: The value of each rank.
        counts: The training rows of each rank.
        rank: A row's rank. An unseen value comes after them all.
        sampled: The rank of each row of the sample.
    """

    owner: int
    sql: str
    keys: pd.Index
    counts: Array
    rank: Value
    sampled: Array

    def ranks(self, values: pa.ChunkedArray) -> Array:
        return np.asarray(self.keys.get_indexer(values.to_numpy()))

    def take(self, table: Array) -> Value:
        """A row's entry in a table by rank. The last entry serves all later ranks, and unseen values."""
        g, rest = self.rank.graph, table[-1:]
        # Stored SQL spells every entry out, and equal ones at the end need not be.
        differs = (table != rest) & ~(np.isnan(table) & np.isnan(rest))
        length = 1 + int(np.flatnonzero(differs.reshape(len(table), -1).any(axis=1)).max(initial=0))
        return g.take(np.concatenate([table[:length], rest]), g.minimum(self.rank, length))

    @property
    def shares(self) -> Array:
        """The probability of each rank, and last that of an unseen value."""
        counts = np.append(np.maximum(self.counts, 0.5), 0.5)
        return np.asarray(counts / counts.sum())

    @cached_property
    def log_share(self) -> Value:
        return self.take(np.log(self.shares).round(6))

    def others(self, ranks: int | None = None) -> Value:
        """How many other training rows hold a row's value, if it is among the first `ranks`, and else 0."""
        return self.take(np.append((self.counts[:ranks] - 1).clip(0), 0))


class Frame:
    """The inputs of a new graph, as a matrix of numbers and a list of categories.

    Attributes:
        numbers: The positions of the inputs that are no categories.
        values: Those inputs in the sample, a column each.
    """

    def __init__(self, data: TrainingData, sample: pa.Table, inputs: Sequence[Input]) -> None:
        self.data, self.sample, self.inputs = data, sample, inputs
        self.g = Graph(inputs)
        self.categories = [self._category(i) for i, column in enumerate(inputs) if column.categorical]
        self.numbers = [i for i, column in enumerate(inputs) if not column.categorical]
        columns = [sample[inputs[i].name].to_numpy() for i in self.numbers]
        self.values: Array = np.reshape(columns, (len(columns), len(sample))).T.clip(-LARGEST, LARGEST)

    @classmethod
    def sampled(cls, data: TrainingData, size: int, seed: int) -> Self:
        if data.n < MIN_ROWS:
            raise DataError(
                f'Table "{data.table}" has {counted(data.n, "row")} to learn from. '
                f"Telling usual from unusual takes at least {MIN_ROWS}."
            )
        return cls(data, data.sample(int(size), int(seed)), data.inputs)

    def _category(self, owner: int) -> Category:
        column = self.inputs[owner]
        levels, counts = self.data.levels(column)
        position = self.g.category(column.name, levels)
        rank = self.g.where(self.g.equal(position, len(levels)), 0, position + 1)
        keys = pd.Index([column.missing, *levels], dtype=object if column.is_text else None)
        sampled = keys.get_indexer(self.sample[column.name].to_numpy())
        counts = np.append(self.data.n - counts.sum(), counts)
        return Category(owner, self.data.fed(column), keys, counts, rank, sampled)

    def run(self, value: Value, rows: pa.Table | None = None) -> Array:
        """A value of the graph, for the sample or for other rows."""
        return evaluate(self.g.model({"_dq_run": value}), self.sample if rows is None else rows)["_dq_run"]

    # Numbers

    @cached_property
    def x(self) -> Value:
        return self.g.concat([self.g.inputs[self.inputs[i].name] for i in self.numbers])

    @cached_property
    def medians(self) -> Array:
        return np.array([np.median(known(column)) for column in self.values.T])

    @cached_property
    def deviations(self) -> Array:
        """Standard deviations that a few wild values cannot inflate, and never 0."""

        def deviation(values: Array) -> float:
            low = np.quantile(values, 0.002, method="higher")
            high = np.quantile(values, 0.998, method="lower")
            if low < high:
                # Scaled first, as the squares of tiny numbers are 0.
                return float((values.clip(low, high) / (high - low)).std() * (high - low)) or 1.0
            return float(np.ptp(values) / 10) or 1.0

        return np.array([deviation(known(column)) for column in self.values.T])

    @cached_property
    def standard(self) -> Value:
        """The numbers in deviations from their medians. A missing one stays NaN."""
        return self.g.clip((self.x - self.medians) / self.deviations, -_MOST_DEVIATIONS, _MOST_DEVIATIONS)

    @cached_property
    def missing_shares(self) -> Array:
        """The probability that each number is missing."""
        return np.asarray((np.isnan(self.values).sum(axis=0) + 0.5) / (len(self.values) + 1))

    def missing_flags(self) -> list[Owned]:
        """1 or 0 for each number that is ever missing in the sample."""
        gappy = np.flatnonzero(np.isnan(self.values).any(axis=0))
        if not len(gappy):
            return []
        return [([self.numbers[j] for j in gappy], self.g.cast(self.g.is_missing(self.x[gappy])))]

    # Reasons

    def rarities(self) -> list[Owned]:
        """How surprising it is that a cell is empty, or holds a code that no other row does."""
        g, found = self.g, list[Owned]()
        if self.numbers:
            found.append((self.numbers, g.cast(g.is_missing(self.x)) * _surprise(self.missing_shares)))
        for category in self.categories:
            shares, alone = category.shares, category.counts <= 1
            novel = _surprise(shares[:-1][alone].sum() + shares[-1])
            table = np.hstack([_surprise(shares[0]), novel * alone[1:], novel])
            found.append(([category.owner], category.take(table)))
        return found

    def by_input(self, parts: Sequence[Owned], otherwise: float = 0.0) -> Value:
        """A column for each input: the sum of the parts that describe it."""
        terms: list[list[Value]] = [[] for _ in self.inputs]
        for owners, value in parts:
            for column, owner in enumerate(owners):
                terms[owner].append(value[column])
        return self.g.concat([self.g.total(each) if each else self.constant(otherwise) for each in terms])

    def constant(self, values: ArrayLike) -> Value:
        """The same values for every row."""
        return self._zero + values

    @cached_property
    def _zero(self) -> Value:
        return (self.categories[0].rank if self.categories else self.g.cast(self.g.is_missing(self.x[0]))) * 0

    def explain(
        self, effects: Value, typical: tuple[Value, Value] | None = None, clashes: Sequence[Owned] = ()
    ) -> None:
        """Give the graph its reasons.

        `typical` has each number's typical value, by default its median, and the position of the input that
        it is typical for. `clashes` has the position of the input that a category clashes with.
        """
        # Beside a strong reason, a faint one would only mislead.
        effects = self.g.where(effects >= self.g.max(effects) * _FAINT, effects, 0)
        expected, contexts = list[Owned](), list(clashes)
        if self.numbers:
            expected.append((self.numbers, typical[0] if typical else self.constant(self.medians)))
        if typical:
            contexts.append((self.numbers, typical[1]))
        self.g.reasons(effects, self.by_input(expected, np.nan), self.by_input(contexts, -1))


def known(values: Array) -> Array:
    """The values that are not missing, or a lone 0, so that any statistic of them exists."""
    present = values[~np.isnan(values)]
    return present if len(present) else np.zeros(1)


def joined(parts: Sequence[Owned]) -> tuple[Array, Value]:
    """The owners of all the parts' columns, and those columns side by side."""
    owners = np.concatenate([each for each, _ in parts])
    return owners, parts[0][1].graph.concat([value for _, value in parts])


def signed_log(x: Value) -> Value:
    """Like `x` near 0, and like its logarithm far from it, on either side."""
    size = x.graph.log(abs(x) + 1)
    return x.graph.where(x < 0, -size, size)


def _surprise(share: ArrayLike) -> Array:
    return np.asarray(np.log(np.maximum(_UNREMARKABLE_SHARE / np.asarray(share), 1)).round(6))
