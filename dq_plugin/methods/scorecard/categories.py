"""Count a category for binning: groups of levels, then rare ones, each special one, missing and unseen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.stats import binom

from dq_plugin.db.errors import DataError
from dq_plugin.db.wording import listed
from dq_plugin.graph import Graph, Value
from dq_plugin.graph.signature import MISSING_TEXT, Input
from dq_plugin.methods.scorecard.bins import MISSING, Bin, Prebins
from dq_plugin.methods.scorecard.edges import PREBINS
from dq_plugin.methods.scorecard.partition import Floats, Partition
from dq_plugin.methods.scorecard.rows import WeightedRows
from dq_plugin.methods.scorecard.settings import ColumnSettings
from dq_plugin.methods.scorecard.trust import Trust
from dq_plugin.training.bins import equal_cuts

_NAMED_LEVELS = 8
_LEAST_EXPECTED = 5
_STANDS_OUT = 0.005
"""The chance that any of a column's levels seems to stand out by luck."""

_MOSTLY_SMALL = 0.25
"""If small levels hold this share of the rows, they are the column's signal, and are not all pooled."""


@dataclass(frozen=True, kw_only=True, eq=False)
class CategoryPrebins(Prebins):
    """`levels` are in the order that a bin's label names them, and `prebin_of` has the prebin of each.

    Rare levels that are too few even together have the first prebin apart, and share no bin's credit.
    """

    levels: list[Any]
    prebin_of: NDArray[np.intp]
    special: Sequence[Any]

    def bins(self, starts: Sequence[int]) -> list[Bin]:
        labels = np.array([self.column.label(level) for level in self.levels], dtype=object)
        groups = self._groups(starts)[: len(labels)]
        rare = labels[groups == len(starts)].tolist()
        return [
            *(_group(labels[groups == group].tolist()) for group in range(len(starts))),
            *([replace(_group(rare), kind="rare")] if rare else []),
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
        joined = np.searchsorted(starts, self.prebin_of, side="right") - 1
        joined[self.prebin_of == self.joinable] = len(starts)
        bins = len(starts) + len(self.tally) - self.joinable
        return np.concatenate([joined, np.arange(bins - len(self.special) - 2, bins)])


def count_category(rows: WeightedRows, column: Input, settings: ColumnSettings) -> CategoryPrebins:
    known = rows.data.levels(column)[0]
    keys, found = rows.counts(column)
    counted = np.vstack([found, np.zeros(found.shape[1])])
    seen = {key if key == key else MISSING_TEXT: i for i, key in enumerate(keys)}

    def tally_of(levels: Sequence[Any]) -> Floats:
        return counted[np.array([seen.get(level, -1) for level in levels], dtype=np.intp)]

    # A level whose rows all weigh 0 is as good as unseen.
    levels = [x if column.is_text else x + 0.0 for x in known if x in seen and x not in settings.special]
    limits = settings.limits(counted[:, :2].sum())
    if settings.order is not None:
        if lacking := set(levels) - set(settings.order):
            raise DataError(
                f'Column "{column.name}" holds {column.label(min(lacking))!r}, which its order lacks. '
                "Add it there, or to special."
            )
        levels = [level for level in settings.order if level not in settings.special]
        prebin_of, joinable = np.arange(len(levels)), len(levels)
    else:
        prebin_of, joinable = _prebins_by_risk(rows, tally_of(levels), Trust(counted))
        limits = replace(limits, trend="ascending")
    prebins = np.column_stack([np.bincount(prebin_of, each) for each in tally_of(levels).T])
    return CategoryPrebins(
        column=column,
        tally=np.vstack([prebins, tally_of([*settings.special, MISSING_TEXT, None])]),
        joinable=joinable,
        limits=limits if joinable else Partition(None, []),
        levels=levels,
        prebin_of=prebin_of,
        special=settings.special,
    )


def _prebins_by_risk(rows: WeightedRows, tally: Floats, trust: Trust) -> tuple[NDArray[np.intp], int]:
    """Each level's prebin, in order of bad rate, and how many can be joined. Rare levels share one."""
    if not len(tally):
        return np.zeros(0, dtype=np.intp), 0
    n, bads = tally[:, :2].sum(axis=1), tally[:, 1]
    rare = _too_rare(n, bads)
    small = ~trust.is_large(tally) & ~trust.is_surely_risky(tally, _STANDS_OUT / len(n))
    if tally[small, 2:4].sum() < _MOSTLY_SMALL * tally[:, 2:4].sum():
        rare |= small
    apart = rare & ~trust.is_large(tally[rare].sum(axis=0))
    rates = np.where(rare, bads[rare].sum() / (n[rare].sum() or 1), bads / n)
    (cuts,) = equal_cuts(rows.data.con, [rates[~apart]], PREBINS, [n[~apart]])
    joinable = 0 if apart.all() else len(cuts) + 1
    return np.where(apart, joinable, np.digitize(rates, cuts)), joinable


def _too_rare(n: Floats, bads: Floats) -> NDArray[np.bool_]:
    """The levels whose own bad rate is more noise than signal: using it would do more harm than good.

    The signal is the variance of the true rates, estimated from how far the levels differ beyond chance
    (DerSimonian and Laird). A level that stands out too far to be chance is never rare.
    """
    total, rate = n.sum(), bads.sum() / n.sum()
    excess = ((bads - n * rate) ** 2 / n).sum() - (len(n) - 1) * rate * (1 - rate)
    is_noisy = n * excess < rate * (1 - rate) * (total - (n**2).sum() / total)
    if len(n) > PREBINS:
        # Among so many, small levels with no bads by luck would add up to a large bin that looks riskless.
        is_noisy |= n * min(rate, 1 - rate) < _LEAST_EXPECTED
    k, trials = bads.round(), np.ceil(n)
    tail = np.minimum(binom.cdf(k, trials, rate), binom.sf(k - 1, trials, rate))
    rare: NDArray[np.bool_] = is_noisy & (tail > _STANDS_OUT / len(n))
    return rare


def _group(labels: list[str]) -> Bin:
    return Bin("categories", listed(labels, _NAMED_LEVELS), categories=labels)
