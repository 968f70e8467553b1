"""Count a category for binning: groups of levels, joined or given, each special one, missing and unseen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.stats import binom

from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.wording import listed
from dq_plugin.graph import Graph, Value
from dq_plugin.graph.signature import MISSING_TEXT, Input
from dq_plugin.methods.scorecard.bins import MISSING, Bin, Prebins
from dq_plugin.methods.scorecard.edges import PREBINS
from dq_plugin.methods.scorecard.partition import Floats, Partition
from dq_plugin.methods.scorecard.rows import WeightedRows
from dq_plugin.methods.scorecard.settings import ColumnSettings
from dq_plugin.methods.scorecard.trust import Trust
from dq_plugin.profiling.levels import natural_order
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
    The groups that the settings give follow it.
    """

    levels: list[Any]
    prebin_of: NDArray[np.intp]
    has_rare: bool
    special: Sequence[Any]

    def bins(self, starts: Sequence[int]) -> list[Bin]:
        labels = np.array([self.column.label(level) for level in self.levels], dtype=object)
        groups = self._groups(starts)[: len(labels)]
        count = len(starts) + len(self.tally) - self.joinable - len(self.special) - 2
        found = [_group(labels[groups == group].tolist()) for group in range(count)]
        if self.has_rare:
            found[len(starts)] = replace(found[len(starts)], kind="rare")
        return [
            *found,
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
        joined = np.searchsorted(starts, np.arange(self.joinable), side="right") - 1
        bins = np.concatenate([joined, len(starts) + np.arange(len(self.tally) - self.joinable)])
        return np.concatenate([bins[self.prebin_of], bins[-len(self.special) - 2 :]])


def count_category(
    rows: WeightedRows, column: Input, settings: ColumnSettings, *, pool: bool = True
) -> CategoryPrebins:
    """Levels that have no effect of their own share a prebin, unless `pool` is false."""
    rows.data.progress(f"Counting {column.name}")
    known = rows.data.levels(column)[0]
    keys, found = rows.counts(column)
    counted = np.vstack([found, np.zeros(found.shape[1])])
    seen = {key if key == key else MISSING_TEXT: i for i, key in enumerate(keys)}

    def tally_of(levels: Sequence[Any]) -> Floats:
        return counted[np.array([seen.get(level, -1) for level in levels], dtype=np.intp)]

    # A level whose rows all weigh 0 is as good as unseen.
    special = settings.special or ()
    levels = [x if column.is_text else x + 0.0 for x in known if x in seen and x not in special]
    order, groups = _arranged(rows, column, settings, levels)
    limits = settings.limits(counted[:, :2].sum())
    if order:
        levels, prebin_of, joinable = order, np.arange(len(order)), len(order)
    else:
        grouped, trust = set(chain(*groups)), Trust(counted)
        levels = [level for level in levels if level not in grouped]
        tally = tally_of(levels)
        if pool and (not groups or trust.is_large(tally.sum(axis=0))):
            prebin_of, joinable = _prebins_by_risk(rows, tally, trust)
        else:
            prebin_of, joinable = _prebins_by_level(tally, trust)
        limits = replace(limits, trend="ascending")
    has_rare = bool((prebin_of == joinable).any())
    given = np.repeat(np.arange(len(groups)), [len(group) for group in groups] or 0) + joinable + has_rare
    levels, prebin_of = [*levels, *chain(*groups)], np.concatenate([prebin_of, given])
    prebins = np.column_stack([np.bincount(prebin_of, each) for each in tally_of(levels).T])
    return CategoryPrebins(
        column=column,
        tally=np.vstack([prebins, tally_of([*special, MISSING_TEXT, None])]),
        joinable=joinable,
        limits=limits if joinable else Partition("manual" if groups else None, []),
        is_ordered=bool(order),
        levels=levels,
        prebin_of=prebin_of,
        has_rare=has_rare,
        special=special,
    )


def _arranged(
    rows: WeightedRows, column: Input, settings: ColumnSettings, levels: Sequence[Any]
) -> tuple[list[Any], Sequence[Sequence[Any]]]:
    """The levels in order, if they have one, and the groups that are bins as they are."""
    if settings.order:
        if lacking := set(levels) - set(settings.order):
            raise DataError(
                f'Column "{column.name}" holds {column.label(min(lacking))!r}, which its order lacks. '
                "Add it there, or to special."
            )
        return [level for level in settings.order if level not in (settings.special or ())], ()
    if settings.is_inherited:
        return [], settings.groups
    may_have_order = settings.order is None and column.is_text and not settings.groups
    if may_have_order and len(levels) <= PREBINS and (order := natural_order(levels)):
        return order, [[level] for level in levels if level not in order]
    if settings.has_own_trend:
        raise SettingError(
            f'Column "{column.name}" holds categories, which have no trend. List them in order=.'
        )
    if absent := sorted(set(chain(*settings.groups)) - set(levels)):
        names = listed(repr(column.label(level)) for level in absent)
        rows.data.note(f"The groups of {column.name} name {names}, which no training row holds.")
    return [], settings.groups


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


def _prebins_by_level(tally: Floats, trust: Trust) -> tuple[NDArray[np.intp], int]:
    """The same with a prebin for each large level. The others are rare."""
    large = trust.is_large(tally)
    rates = np.where(large, tally[:, 1] / tally[:, :2].sum(axis=1), np.inf)
    return np.minimum(rates.argsort(kind="stable").argsort(), large.sum()), int(large.sum())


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
