"""Bin a category: groups of levels, then each special level, then missing, then unseen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.stats import binom

from dq_plugin.errors import DataError
from dq_plugin.graph import Graph, Value
from dq_plugin.methods.scorecard.bins import MISSING, Bin, Binning, Rows
from dq_plugin.methods.scorecard.edges import CELLS
from dq_plugin.methods.scorecard.partition import Floats, partition
from dq_plugin.methods.scorecard.settings import Rules
from dq_plugin.signature import MISSING_TEXT, Input

_NAMED_LEVELS = 8


@dataclass(kw_only=True, eq=False)
class CategoryBinning(Binning):
    """`groups` has the bin of each level, then those of missing and unseen."""

    levels: list[Any]
    groups: NDArray[np.intp]

    def positions(self, values: pa.ChunkedArray) -> NDArray[np.integer]:
        found = pc.index_in(
            values if self.column.is_text else pc.add(values, 0.0), pa.array(self.levels, values.type)
        )
        positions: NDArray[np.intp] = self.groups[found.fill_null(len(self.levels)).to_numpy()]
        return positions

    def look_up(self, g: Graph, points: Floats, per_unit: float) -> Value:
        return g.take(points[self.groups], g.category(self.column.name, self.levels))


def bin_category(rows: Rows, column: Input, rules: Rules) -> CategoryBinning:
    # For its limit on the number of categories.
    rows.data.levels(column)
    found = rows.counts(column)
    keys = found["key"].to_pylist()
    is_missing = np.array([key != key or key == MISSING_TEXT for key in keys])
    counted = np.column_stack([found["goods"], found["bads"]])
    seen = {key if column.is_text else key + 0.0: i for i, key in enumerate(keys) if not is_missing[i]}

    def counts_of(levels: Sequence[Any]) -> Floats:
        return np.vstack([counted, [0.0, 0.0]])[[seen.get(level, -1) for level in levels]]

    levels = [level for level in rules.order or seen if level not in rules.special]
    if unordered := seen.keys() - {*levels, *rules.special}:
        raise DataError(
            f'Column "{column.name}" holds {column.label(min(unordered))!r}, which its order lacks. '
            "Add it there, or to special."
        )
    counts = counts_of(levels)
    cell_of = np.arange(len(levels)) if rules.order else _cells_by_risk(counts)
    cells = np.column_stack([np.bincount(cell_of, each) for each in counts.T])
    starts, trend = [], None
    if levels:
        smallest = rules.min_bin_size * counted.sum()
        goods, bads = cells.T
        best = partition(goods, bads, rules.trend if rules.order else "ascending", smallest, rules.max_bins)
        starts, trend = best.starts, best.trend if rules.order else None
    groups = np.searchsorted(starts, cell_of, side="right") - 1

    shown = np.arange(len(levels)) if rules.order else np.argsort(-counts.sum(axis=1), kind="stable")
    bins = [_group([column.label(levels[i]) for i in shown[groups[shown] == g]]) for g in range(len(starts))]
    bins += [Bin("special", f"{x} (special)", categories=[x]) for x in map(column.label, rules.special)]
    bins += [MISSING, Bin("unseen", "(unseen)")]
    others = np.vstack([counts_of(rules.special), counted[is_missing].sum(axis=0), [0.0, 0.0]])
    return CategoryBinning(
        column=column,
        bins=bins,
        counts=np.vstack([np.add.reduceat(cells, np.array(starts, dtype=np.intp)), others]),
        cells=np.vstack([cells, others]),
        trend=trend,
        levels=[*levels, *rules.special],
        groups=np.r_[groups, len(starts) : len(bins)],
    )


def _cells_by_risk(counts: Floats) -> NDArray[np.intp]:
    """Each level's cell, with the cells in order of bad rate. The rare levels share one."""
    if not len(counts):
        return np.zeros(0, dtype=np.intp)
    n, bads = counts.sum(axis=1), counts[:, 1]
    rare = _too_rare(n, bads)
    rates = np.where(rare, bads[rare].sum() / (n[rare].sum() or 1), bads / n)
    distinct, cells = np.unique(rates, return_inverse=True)
    if len(distinct) > CELLS:
        mass = np.bincount(cells, n)
        cells = np.unique(np.floor(CELLS * (mass.cumsum() - mass / 2) / n.sum()), return_inverse=True)[1][
            cells
        ]
    return cells


def _too_rare(n: Floats, bads: Floats) -> NDArray[np.bool_]:
    """The levels whose own bad rate is more noise than signal: using it would do more harm than good.

    The signal is the variance of the true rates, estimated from how far the levels differ beyond chance
    (DerSimonian and Laird). A level that stands out too far to be chance is never rare.
    """
    total, rate = n.sum(), bads.sum() / n.sum()
    excess = ((bads - n * rate) ** 2 / n).sum() - (len(n) - 1) * rate * (1 - rate)
    is_noisy = n * excess < rate * (1 - rate) * (total - (n**2).sum() / total)
    k, trials = bads.round(), np.ceil(n)
    tail = np.minimum(binom.cdf(k, trials, rate), binom.sf(k - 1, trials, rate))
    rare: NDArray[np.bool_] = is_noisy & (tail > 0.005 / len(n))
    return rare


def _group(labels: list[str]) -> Bin:
    more = len(labels) - _NAMED_LEVELS
    label = ", ".join(labels[:_NAMED_LEVELS]) + (f" and {more:,} more" if more > 0 else "")
    return Bin("categories", label, categories=labels)
