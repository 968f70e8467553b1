"""Count a number for binning: intervals `[lower, upper)`, then each special value, then missing."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.intervals import interval_labels, interval_sql
from dq_plugin.db.quoting import literal, literals
from dq_plugin.graph import Graph, Tree, Value
from dq_plugin.graph.signature import Input
from dq_plugin.methods.scorecard.bins import MISSING, Bin, Prebins
from dq_plugin.methods.scorecard.edges import PREBINS, rounded, typed, written
from dq_plugin.methods.scorecard.partition import Floats, Limits, Partition, follows
from dq_plugin.methods.scorecard.rows import WeightedRows
from dq_plugin.methods.scorecard.settings import ColumnSettings
from dq_plugin.training.bins import equal_cuts

_LARGEST_RAW = 1e30


@dataclass(frozen=True, kw_only=True, eq=False)
class NumberPrebins(Prebins):
    cuts: Sequence[float]
    special: Sequence[float]

    def bins(self, starts: Sequence[int]) -> list[Bin]:
        edges = self._edges(starts)
        labels = interval_labels([typed(self.column, edge) for edge in edges])
        ends = itertools.pairwise([-math.inf, *edges, math.inf])
        ordinary = [Bin("interval", label, *each) for label, each in zip(labels, ends, strict=True)]
        if self.span and not edges:
            ordinary = [replace(ordinary[0], kind="raw", label="(any value)")]
        special = (Bin("special", f"{written(self.column, x)} (special)", x, x) for x in self.special)
        return [*ordinary, *special, MISSING]

    def positions(self, starts: Sequence[int], values: pa.ChunkedArray) -> NDArray[np.integer]:
        x = values.to_numpy()
        # For so few cuts, comparing with each is quicker than a binary search.
        found = np.zeros(len(x), dtype=np.int16)
        for cut in self._edges(starts):
            found += x >= cut
        for position, special in enumerate(self.special, len(starts)):
            found[x == special] = position
        found[np.isnan(x)] = len(starts) + len(self.special)
        return found

    def look_up(self, starts: Sequence[int], g: Graph, points: Floats, per_unit: float) -> Value:
        x = g.inputs[self.column.name]
        if self.span:
            found = g.where(g.equal(abs(x), math.inf), g.clip(x, *self.span), x) * per_unit + points[0]
        else:
            tree = Tree.of_intervals(self._edges(starts))
            found = g.trees(x, [replace(tree, value=points[tree.value])])
        for position, special in enumerate(self.special, len(starts)):
            found = g.where(g.equal(x, special), points[position], found)
        return g.where(g.is_missing(x), points[-1], found)

    def _edges(self, starts: Sequence[int]) -> list[float]:
        return [self.cuts[start - 1] for start in starts[1:]]


def cuts_of(rows: WeightedRows, settings: Mapping[Input, ColumnSettings]) -> dict[Input, Sequence[float]]:
    """Each number's own cuts, or else round ones that part it into prebins of about equal weight."""
    given = {column: own.cuts for column, own in settings.items() if own.cuts is not None}
    free = [column for column in settings if not (column.categorical or column in given)]
    values, weights = [], []
    for column in free:
        x = rows.sample[column.name].to_numpy()
        ordinary = np.isfinite(x) & ~np.isin(x, settings[column].special)
        values.append(x[ordinary])
        weights.append(rows.weights(rows.sample)[ordinary])
    cuts = equal_cuts(rows.data.con, values, PREBINS, weights)
    return given | dict(zip(free, map(rounded, free, cuts, values, weights), strict=True))


def count_number(
    rows: WeightedRows, column: Input, settings: ColumnSettings, cuts: Sequence[float]
) -> NumberPrebins:
    tally = _count(rows, column, cuts, settings.special)
    ordered = tally[: len(cuts) + 1, :2]

    limits: Limits | Partition = settings.limits(tally[:, :2].sum())
    span = None
    if settings.raw:
        ordinary = f"NOT list_contains({literals(settings.special)}, {rows.data.fed(column)})"
        limits, span = Partition(None, [0]), rows.data.ranges([column], ordinary)[column.name]
        if max(map(abs, span)) > _LARGEST_RAW:
            raise DataError(
                f'Column "{column.name}" has values beyond {_LARGEST_RAW:g}, too large for a raw term. '
                "Name them in special, or let it be binned."
            )
    elif settings.cuts is not None:
        _check_trend(column, ordered, settings.trend)
        limits = Partition("manual", list(range(len(ordered))))
    return NumberPrebins(
        column=column,
        tally=tally,
        joinable=len(ordered),
        limits=limits,
        span=span,
        cuts=cuts,
        special=settings.special,
    )


def _count(rows: WeightedRows, column: Input, cuts: Sequence[float], special: Sequence[float]) -> Floats:
    """The tally of each interval, special value and missing."""
    apart = (f"WHEN _dq_x = {literal(x)} THEN {i}" for i, x in enumerate([*special, math.nan], len(cuts) + 1))
    keys, found = rows.counts(column, f"CASE {' '.join(apart)} ELSE {interval_sql('_dq_x', cuts)} END")
    tally = np.zeros((len(cuts) + len(special) + 2, found.shape[1]))
    tally[keys] = found
    return tally


def _check_trend(column: Input, intervals: Floats, trend: str) -> None:
    goods, bads = intervals[intervals.sum(axis=1) > 0].T
    rates = bads / (goods + bads)
    if trend != "auto" and not follows(rates, trend):
        raise SettingError(
            f'The cuts of column "{column.name}" give bad rates of {", ".join(f"{x:.1%}" for x in rates)}, '
            f'which break its trend "{trend}". Change the cuts, or set its trend to "auto".'
        )
