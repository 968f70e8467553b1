"""A column's fine cells, and the bins that they are joined into."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dq_plugin.graph import Graph, Value
from dq_plugin.graph.signature import Input
from dq_plugin.methods.scorecard.partition import Floats, Limits, Partition, log_likelihood, partition


@dataclass(frozen=True)
class Bin:
    """`kind` is interval, categories, special, missing, unseen or raw."""

    kind: str
    label: str
    lower: float | None = None
    upper: float | None = None
    categories: list[str] | None = None


MISSING = Bin("missing", "(missing)")


@dataclass(frozen=True, kw_only=True, eq=False)
class Prebins(ABC):
    """A column's training rows, counted finely. In its methods, `starts` has the first cell of each bin.

    Attributes:
        ordered: The goods and bads of each cell that can be joined to its neighbours.
        apart: The same for those that stay bins of their own, such as missing.
        limits: What the bins must satisfy, or else the partition that the settings dictate.
        span: A raw term's range at training.
    """

    column: Input
    ordered: Floats
    apart: Floats
    limits: Limits | Partition
    span: tuple[float, float] | None = None

    @abstractmethod
    def bins(self, starts: Sequence[int]) -> list[Bin]:
        """The joined bins, then those apart."""

    @abstractmethod
    def positions(self, starts: Sequence[int], values: pa.ChunkedArray) -> NDArray[np.integer]:
        """The bin of each training value."""

    @abstractmethod
    def look_up(self, starts: Sequence[int], g: Graph, points: Floats, per_unit: float) -> Value:
        """A row's points, from those of each bin and those for each unit of a raw value."""

    def binned_alone(self) -> "Binning":
        """The bins that predict best with no other feature."""
        if isinstance(self.limits, Partition):
            return Binning(self, self.limits)
        return Binning(self, partition(self.ordered, self.limits))

    def unjoined(self) -> "Binning":
        """A bin for each cell."""
        return Binning(self, Partition(None, list(range(len(self.ordered)))))


@dataclass(eq=False)
class Binning:
    """Prebins joined into bins. `woe` and `iv` are set afterwards, by one query for all the features."""

    cells: Prebins
    partition: Partition
    woe: Floats = field(init=False)
    iv: Floats = field(init=False)

    @property
    def name(self) -> str:
        return self.cells.column.name

    @cached_property
    def counts(self) -> Floats:
        """Goods and bads, a row per bin."""
        starts = np.array(self.partition.starts, dtype=np.intp)
        return np.vstack([np.add.reduceat(self.cells.ordered, starts), self.cells.apart])

    @property
    def filled(self) -> NDArray[np.bool_]:
        """Whether each bin has training rows."""
        return np.asarray(self.counts.any(axis=1))

    def beats_chance(self, times: int = 1) -> bool:
        """Whether the bins multiply the likelihood by the number of cells, so many times over.

        Bins fitted to noise gain some likelihood too, and the more, the more cells they were picked from.
        """
        goods, bads = self.counts.T
        gain = log_likelihood(goods, bads).sum() - log_likelihood(goods.sum(), bads.sum())
        return bool(self.filled.sum() > 1 and gain >= times * np.log(self.cells.unjoined().filled.sum()))

    def positions(self, rows: pa.Table) -> NDArray[np.integer]:
        return self.cells.positions(self.partition.starts, rows[self.name])
