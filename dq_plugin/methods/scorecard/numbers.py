"""Count a number for binning: intervals `[lower, upper)`, then each special value, then missing."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.fetching import row
from dq_plugin.db.quoting import literal, literals
from dq_plugin.db.sqlfiles import query
from dq_plugin.graph import Graph, Tree, Value
from dq_plugin.graph.signature import Input
from dq_plugin.methods.scorecard.bins import MISSING, Bin, Prebins
from dq_plugin.methods.scorecard.edges import candidate_cuts, written
from dq_plugin.methods.scorecard.partition import Floats, Limits, Partition, follows
from dq_plugin.methods.scorecard.rows import WeightedRows
from dq_plugin.methods.scorecard.settings import Rules

_LARGEST_RAW = 1e30


@dataclass(frozen=True, kw_only=True, eq=False)
class NumberPrebins(Prebins):
    cuts: Sequence[float]
    special: Sequence[float]

    def bins(self, starts: Sequence[int]) -> list[Bin]:
        text = partial(written, self.column)
        ordinary = [
            Bin("interval", f"[{text(lower)}, {text(upper)})", lower, upper)
            for lower, upper in itertools.pairwise([-math.inf, *self._edges(starts), math.inf])
        ]
        if self.span:
            ordinary = [replace(ordinary[0], kind="raw", label="(any value)")]
        return [*ordinary, *(Bin("special", f"{text(x)} (special)", x, x) for x in self.special), MISSING]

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


def count_number(rows: WeightedRows, column: Input, rules: Rules) -> NumberPrebins:
    cuts = rules.cuts
    if cuts is None:
        x = rows.sample[column.name].to_numpy()
        ordinary = np.isfinite(x) & ~np.isin(x, rules.special)
        cuts = candidate_cuts(column, x[ordinary], rows.weights(rows.sample)[ordinary])
    counts = _count(rows, column, cuts, rules.special)
    ordered, apart = np.split(counts, [len(cuts) + 1])

    limits: Limits | Partition = rules.limits(counts.sum())
    span = None
    if rules.raw:
        data, limits = rows.data, Partition(None, [0])
        specials = literals(rules.special)
        span = row(data.con, query("scorecard/span", x=data.fed(column), rows=data.rows, specials=specials))
        if max(map(abs, span)) > _LARGEST_RAW:
            raise DataError(
                f'Column "{column.name}" has values beyond {_LARGEST_RAW:g}, too large for a raw term. '
                "Name them in special, or let it be binned."
            )
    elif rules.cuts is not None:
        _check_trend(column, ordered, rules.trend)
        limits = Partition("manual", list(range(len(ordered))))
    return NumberPrebins(
        column=column,
        ordered=ordered,
        apart=apart,
        limits=limits,
        span=span,
        cuts=cuts,
        special=rules.special,
    )


def _count(rows: WeightedRows, column: Input, cuts: Sequence[float], special: Sequence[float]) -> Floats:
    """Goods and bads in each interval, special value and missing."""

    def search(cells: range) -> str:
        """Two levels of ten branches are quicker than seven of two."""
        if len(cells) == 1:
            return str(cells[0])
        width = math.ceil(len(cells) / 10)
        *firsts, last = (cells[i : i + width] for i in range(0, len(cells), width))
        branches = (f"WHEN _dq_x < {literal(cuts[part[-1]])} THEN {search(part)}" for part in firsts)
        return f"CASE {' '.join(branches)} ELSE {search(last)} END"

    apart = (f"WHEN _dq_x = {literal(x)} THEN {i}" for i, x in enumerate([*special, math.nan], len(cuts) + 1))
    found = rows.counts(column, f"CASE {' '.join(apart)} ELSE {search(range(len(cuts) + 1))} END")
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
