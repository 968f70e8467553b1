"""Count a category for binning: groups of levels, then each special level, then missing, then unseen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.stats import binom

from dq_plugin.db.errors import DataError
from dq_plugin.graph import Graph, Value
from dq_plugin.graph.signature import MISSING_TEXT, Input
from dq_plugin.methods.scorecard.bins import MISSING, Bin, Prebins
from dq_plugin.methods.scorecard.edges import CELLS
from dq_plugin.methods.scorecard.partition import Floats, Partition
from dq_plugin.methods.scorecard.rows import WeightedRows
from dq_plugin.methods.scorecard.settings import Rules
from dq_plugin.training.bins import equal_cuts

_NAMED_LEVELS = 8
_LEAST_EXPECTED = 5


@dataclass(frozen=True, kw_only=True, eq=False)
class CategoryPrebins(Prebins):
    """`levels` are in the order that a bin's label names them, and `cell_of` has the cell of each."""

    levels: list[Any]
    cell_of: NDArray[np.intp]
    special: Sequence[Any]

    def bins(self, starts: Sequence[int]) -> list[Bin]:
        labels = np.array([self.column.label(level) for level in self.levels], dtype=object)
        groups = self._groups(starts)[: len(labels)]
        return [
            *(_group(labels[groups == group].tolist()) for group in range(len(starts))),
            *(Bin("special", f"{x} (special)", categories=[x]) for x in map(self.column.label, self.special)),
            MISSING,
            Bin("unseen", "(unseen)"),
        ]

    def positions(self, starts: Sequence[int], values: pa.ChunkedArray) -> NDArray[np.integer]:
        known = pa.array([*self.levels, *self.special], values.type)
        # To Arrow, though to nothing else, -0.0 is not 0.0.
        found = pc.index_in(values if self.column.is_text else pc.add(values, 0.0), known)
        positions: NDArray[np.intp] = self._groups(starts)[found.fill_null(len(known)).to_numpy()]
        return positions

    def look_up(self, starts: Sequence[int], g: Graph, points: Floats, per_unit: float) -> Value:
        position = g.category(self.column.name, [*self.levels, *self.special])
        return g.take(points[self._groups(starts)], position)

    def _groups(self, starts: Sequence[int]) -> NDArray[np.intp]:
        """The bin of each level and special level, then those of missing and unseen."""
        joined = np.searchsorted(starts, self.cell_of, side="right") - 1
        return np.concatenate([joined, len(starts) + np.arange(len(self.apart))])


def count_category(rows: WeightedRows, column: Input, rules: Rules) -> CategoryPrebins:
    known = rows.data.levels(column)[0]
    found = rows.counts(column)
    counted = np.vstack([np.column_stack([found["goods"], found["bads"]]), [0.0, 0.0]])
    seen = {key if key == key else MISSING_TEXT: i for i, key in enumerate(found["key"].to_pylist())}

    def counts_of(levels: Sequence[Any]) -> Floats:
        return counted[np.array([seen.get(level, -1) for level in levels], dtype=np.intp)]

    # A level whose rows all weigh 0 is as good as unseen.
    levels = [x if column.is_text else x + 0.0 for x in known if x in seen and x not in rules.special]
    limits = rules.limits(counted.sum())
    if rules.order is not None:
        if lacking := set(levels) - set(rules.order):
            raise DataError(
                f'Column "{column.name}" holds {column.label(min(lacking))!r}, which its order lacks. '
                "Add it there, or to special."
            )
        levels = [level for level in rules.order if level not in rules.special]
        cell_of = np.arange(len(levels))
    else:
        cell_of, limits = _cells_by_risk(rows, counts_of(levels)), replace(limits, trend="ascending")
    return CategoryPrebins(
        column=column,
        ordered=np.column_stack([np.bincount(cell_of, each) for each in counts_of(levels).T]),
        apart=counts_of([*rules.special, MISSING_TEXT, None]),
        limits=limits if levels else Partition(None, []),
        levels=levels,
        cell_of=cell_of,
        special=rules.special,
    )


def _cells_by_risk(rows: WeightedRows, counts: Floats) -> NDArray[np.intp]:
    """Each level's cell, with the cells in order of bad rate. The rare levels share one."""
    if not len(counts):
        return np.zeros(0, dtype=np.intp)
    n, bads = counts.sum(axis=1), counts[:, 1]
    rare = _too_rare(n, bads)
    rates = np.where(rare, bads[rare].sum() / (n[rare].sum() or 1), bads / n)
    (cuts,) = equal_cuts(rows.data.con, [rates], CELLS, [n])
    return np.asarray(np.digitize(rates, cuts))


def _too_rare(n: Floats, bads: Floats) -> NDArray[np.bool_]:
    """The levels whose own bad rate is more noise than signal: using it would do more harm than good.

    The signal is the variance of the true rates, estimated from how far the levels differ beyond chance
    (DerSimonian and Laird). A level that stands out too far to be chance is never rare.
    """
    total, rate = n.sum(), bads.sum() / n.sum()
    excess = ((bads - n * rate) ** 2 / n).sum() - (len(n) - 1) * rate * (1 - rate)
    is_noisy = n * excess < rate * (1 - rate) * (total - (n**2).sum() / total)
    if len(n) > CELLS:
        # Among so many, small levels with no bads by luck would add up to a large bin that looks riskless.
        is_noisy |= n * min(rate, 1 - rate) < _LEAST_EXPECTED
    k, trials = bads.round(), np.ceil(n)
    tail = np.minimum(binom.cdf(k, trials, rate), binom.sf(k - 1, trials, rate))
    rare: NDArray[np.bool_] = is_noisy & (tail > 0.005 / len(n))
    return rare


def _group(labels: list[str]) -> Bin:
    more = len(labels) - _NAMED_LEVELS
    label = ", ".join(labels[:_NAMED_LEVELS]) + (f" and {more:,} more" if more > 0 else "")
    return Bin("categories", label, categories=labels)
