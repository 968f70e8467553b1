"""Bin a number: intervals `[lower, upper)`, then each special value, then missing."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dq_plugin.errors import SettingError
from dq_plugin.fetching import row
from dq_plugin.graph import Graph, Tree, Value
from dq_plugin.methods.scorecard.bins import MISSING, Bin, Binning, Rows
from dq_plugin.methods.scorecard.edges import candidate_cuts, written
from dq_plugin.methods.scorecard.partition import Floats, follows, partition
from dq_plugin.methods.scorecard.settings import Rules
from dq_plugin.quoting import literal, literals
from dq_plugin.signature import Input
from dq_plugin.sqlfiles import query


@dataclass(kw_only=True, eq=False)
class NumberBinning(Binning):
    cuts: Sequence[float]
    special: Sequence[float]

    def positions(self, values: pa.ChunkedArray) -> NDArray[np.integer]:
        x = values.to_numpy()
        # For so few cuts, comparing with each is five times quicker than a binary search.
        found = np.zeros(len(x), dtype=np.int16)
        for cut in self.cuts:
            found += x >= cut
        for position, special in enumerate(self.special, len(self.cuts) + 1):
            found[x == special] = position
        found[np.isnan(x)] = len(self.bins) - 1
        return found

    def look_up(self, g: Graph, points: Floats, per_unit: float) -> Value:
        x = g.inputs[self.column.name]
        if self.span:
            finite = g.where(g.equal(abs(x), math.inf), g.clip(x, *self.span), x)
            found = finite * per_unit + points[0]
        else:
            tree = Tree.of_intervals(self.cuts)
            found = g.trees(x, [replace(tree, value=points[tree.value])])
        for position, special in enumerate(self.special, len(self.cuts) + 1):
            found = g.where(g.equal(x, special), points[position], found)
        return g.where(g.is_missing(x), points[-1], found)


def bin_number(rows: Rows, column: Input, rules: Rules) -> NumberBinning:
    cuts = rules.cuts
    if cuts is None:
        x = rows.sample[column.name].to_numpy()
        ordinary = np.isfinite(x) & ~np.isin(x, rules.special)
        cuts = candidate_cuts(column, x[ordinary], rows.weights(rows.sample)[ordinary])
    cells = _count(rows, column, cuts, rules.special)
    intervals, others = np.split(cells, [len(cuts) + 1])

    span, trend = None, None
    if rules.raw:
        starts = [0]
        sql = query(
            "scorecard/span", x=rows.data.fed(column), rows=rows.data.rows, specials=literals(rules.special)
        )
        span = row(rows.data.con, sql)
    elif rules.cuts is not None:
        starts, trend = list(range(len(intervals))), "manual"
        _check_trend(column, intervals, rules.trend)
    else:
        goods, bads = intervals.T
        best = partition(goods, bads, rules.trend, rules.min_bin_size * cells.sum(), rules.max_bins)
        starts, trend = best.starts, best.trend
    cuts = [cuts[start - 1] for start in starts[1:]]

    bins = [
        Bin("interval", f"[{written(column, lower)}, {written(column, upper)})", lower, upper)
        for lower, upper in itertools.pairwise([-math.inf, *cuts, math.inf])
    ]
    specials = [Bin("special", f"{written(column, x)} (special)", x, x) for x in rules.special]
    return NumberBinning(
        column=column,
        bins=[*([Bin("raw", "(any value)", -math.inf, math.inf)] if span else bins), *specials, MISSING],
        counts=np.vstack([np.add.reduceat(intervals, starts), others]),
        cells=cells,
        trend=trend,
        span=span,
        cuts=cuts,
        special=rules.special,
    )


def _count(rows: Rows, column: Input, cuts: Sequence[float], special: Sequence[float]) -> Floats:
    """Goods and bads in each interval, special value and missing."""

    def search(low: int, high: int) -> str:
        if low == high:
            return str(low)
        middle = (low + high) // 2
        below, above = search(low, middle), search(middle + 1, high)
        return f"CASE WHEN _dq_x < {literal(cuts[middle])} THEN {below} ELSE {above} END"

    apart = (f"WHEN _dq_x = {literal(x)} THEN {i}" for i, x in enumerate([*special, math.nan], len(cuts) + 1))
    found = rows.counts(column, f"CASE {' '.join(apart)} ELSE {search(0, len(cuts))} END")
    counts = np.zeros((len(cuts) + len(special) + 2, 2))
    counts[found["key"].to_numpy()] = np.column_stack([found["goods"], found["bads"]])
    return counts


def _check_trend(column: Input, intervals: Floats, trend: str) -> None:
    goods, bads = intervals[intervals.sum(axis=1) > 0].T
    rates = bads / (goods + bads)
    if trend != "auto" and not follows(rates, trend):
        raise SettingError(
            f'The cuts of column "{column.name}" give bad rates of {", ".join(f"{x:.1%}" for x in rates)}, '
            f'which break its trend "{trend}". Change the cuts, or set its trend to "auto".'
        )
