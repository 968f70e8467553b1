"""A column's prebins, and the bins that they are joined into."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dq_plugin.graph import Graph, Value
from dq_plugin.graph.signature import Input
from dq_plugin.methods.scorecard.partition import (
    Floats,
    Limits,
    Partition,
    log_likelihood,
    partition,
    run_sums,
)
from dq_plugin.methods.scorecard.trust import FEWEST_ROWS, Trust

_BEYOND_DOUBT = 1e-6
"""Among all the prebins of a wide table, chance gives none so low a p-value."""

_SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Bin:
    """`kind` is interval, categories, rare, special, missing, unseen or raw."""

    kind: str
    label: str
    lower: float | None = None
    upper: float | None = None
    categories: list[str] | None = None


MISSING = Bin("missing", "(missing)")


@dataclass(frozen=True, kw_only=True, eq=False)
class Prebins(ABC):
    """A column's training rows, counted finely. In its methods, `starts` has the first prebin of each bin.

    Attributes:
        tally: A row for each prebin: first those that can be joined to their neighbours, and then those that
            stay bins of their own, such as missing.
        joinable: The number of the former.
        limits: What the bins must satisfy, or else the partition that the settings dictate.
        is_ordered: Whether neighbouring prebins are alike in meaning, and not only in their bad rates.
        span: A raw term's range at training.
    """

    column: Input
    tally: Floats
    joinable: int
    limits: Limits | Partition
    is_ordered: bool = True
    span: tuple[float, float] | None = None

    @cached_property
    def trust(self) -> Trust:
        return Trust(self.tally)

    @abstractmethod
    def bins(self, starts: Sequence[int]) -> list[Bin]:
        """The joined bins, then those apart."""

    @abstractmethod
    def positions(self, starts: Sequence[int], values: pa.ChunkedArray) -> NDArray[np.integer]:
        """The bin of each training value."""

    @abstractmethod
    def look_up(self, starts: Sequence[int], g: Graph, points: Floats, per_unit: float) -> Value:
        """A row's points, from those of each bin and those for each unit of a raw value."""

    def binned(self, fit: Floats | None = None) -> "Binning":
        """The best bins: by each run's log likelihood in `fit`, or else with no other feature."""
        if isinstance(self.limits, Partition):
            return Binning(self, self.limits)
        ordered = self.tally[: self.joinable]
        runs = np.moveaxis(run_sums(ordered.T), 0, -1)
        credible = self.trust.is_large(runs) | self.trust.is_risky(runs)
        return Binning(self, partition(ordered[:, :2], self.limits, fit, credible))

    def describe(self, first: int, end: int) -> str:
        """Words for the rows of a run of prebins."""
        if first >= self.joinable:
            found = self.bins([0] if self.joinable else [])[first - len(self.tally)]
        else:
            starts = sorted({0, first, end} - {self.joinable})
            found = self.bins(starts)[starts.index(first)]
        return "where it is missing" if found == MISSING else f"in {found.label}"

    def has_rare_risk(self) -> bool:
        """Whether a prebin is risky beyond doubt, but too small for a bin of its own."""
        if isinstance(self.limits, Partition):
            return False
        ordered = self.tally[: self.joinable]
        is_small = ordered[:, :2].sum(axis=1) < self.limits.smallest
        return bool((is_small & self.trust.is_surely_risky(ordered, _BEYOND_DOUBT)).any())

    def unjoined(self) -> "Binning":
        """A bin for each prebin."""
        return Binning(self, Partition(None, list(range(self.joinable))))


@dataclass(eq=False)
class Binning:
    """Prebins joined into bins. `woe` and `iv` are set afterwards, by one query for all the features."""

    prebins: Prebins
    partition: Partition
    woe: Floats = field(init=False)
    iv: Floats = field(init=False)

    @property
    def name(self) -> str:
        return self.prebins.column.name

    @property
    def bins(self) -> list[Bin]:
        return self.prebins.bins(self.partition.starts)

    @cached_property
    def tally(self) -> Floats:
        """A row per bin."""
        ordered, apart = np.split(self.prebins.tally, [self.prebins.joinable])
        return np.vstack([np.add.reduceat(ordered, np.array(self.partition.starts, dtype=np.intp)), apart])

    @property
    def counts(self) -> Floats:
        """Goods and bads, a row per bin."""
        return self.tally[:, :2]

    @cached_property
    def believed(self) -> NDArray[np.bool_]:
        """The bins that keep their own WOE: large ones, and risky ones with more than a few unlucky rows."""
        trust, tally = self.prebins.trust, self.tally
        believed = trust.is_large(tally) | trust.is_surely_risky(tally, _SIGNIFICANT)
        believed |= trust.is_risky(tally) & (tally[:, 2:4].sum(axis=1) >= FEWEST_ROWS)
        # A bin alone differs from average only through the others, and the regression would magnify that.
        return believed if believed.sum() > 1 else np.zeros_like(believed)

    def credited(self, woe: Floats) -> Floats:
        """The WOE that each bin is scored with. One not believed is average, or as its risky neighbours."""
        if not self.believed.any():
            return np.zeros_like(woe)
        # Lucky rows with heavy weights lower every other bin's WOE, so that 0 would be a credit.
        goods, bads = self.counts[self.believed].sum(axis=0) / self.counts.sum(axis=0)
        average = round(math.log(goods / bads), 1) + 0.0 if 0 < goods < bads else 0.0
        woe = np.where(self.believed, woe, average)
        joined = self.believed[: len(self.partition.starts)]
        if joined.any():
            known, unknown = np.flatnonzero(joined), np.flatnonzero(~joined)
            woe[unknown] = np.minimum(np.interp(unknown, known, woe[known]), average)
        return woe

    def beats_chance(self, times: int = 1) -> bool:
        """Whether the bins multiply the likelihood by the number of prebins, so many times over.

        Bins fitted to noise gain some likelihood too, and the more, the more prebins they were picked from.
        """
        goods, bads = self.counts[self.believed].T
        gain = log_likelihood(goods, bads).sum() - log_likelihood(goods.sum(), bads.sum())
        return bool(self.believed.any() and gain >= times * np.log(self.prebins.tally.any(axis=1).sum()))

    def positions(self, rows: pa.Table) -> NDArray[np.integer]:
        return self.prebins.positions(self.partition.starts, rows[self.name])
