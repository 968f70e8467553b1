"""Count a number for binning: intervals `[lower, upper)`, then each special value, then missing."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.intervals import interval_labels, interval_sql
from dq_plugin.db.quoting import literal, literals
from dq_plugin.db.wording import listed
from dq_plugin.graph import Graph, Tree, Value
from dq_plugin.graph.signature import Input
from dq_plugin.methods.scorecard.bins import MISSING, Bin, Prebins
from dq_plugin.methods.scorecard.edges import PREBINS, rounded, typed, written
from dq_plugin.methods.scorecard.partition import Floats, Limits, Partition, follows
from dq_plugin.methods.scorecard.rows import WeightedRows
from dq_plugin.methods.scorecard.settings import ColumnSettings
from dq_plugin.profiling.placeholders import placeholders
from dq_plugin.training.bins import equal_cuts

_LARGEST_RAW = 1e30
_FEWEST_SENTINELS, _FEWEST_VALUES = 5, 3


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
            ordinary = [Bin("raw", "(any value)", *_caps(*self.span))]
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
            low, high = _caps(*self.span)
            found, ordinary = g.clip(x, low, high) * per_unit + points[0], x
            for special in self.special:
                ordinary = g.where(g.equal(x, special), low, ordinary)
            ordinary = g.fill(ordinary, low)
            g.unseen[self.column.name] = (ordinary < low) | (ordinary > high)
        else:
            tree = Tree.of_intervals(self._edges(starts))
            found = g.trees(x, [replace(tree, value=points[tree.value])])
        for position, special in enumerate(self.special, len(starts)):
            found = g.where(g.equal(x, special), points[position], found)
        return g.where(g.is_missing(x), points[-1], found)

    def _edges(self, starts: Sequence[int]) -> list[float]:
        return [self.cuts[start - 1] for start in starts[1:]]


def _caps(low: float, high: float) -> tuple[float, float]:
    """A raw value's limits: its training range, widened to round numbers, which tell of no single record."""
    step = Decimal(1).scaleb(Decimal(high - low or high).adjusted() - 1)
    ends = Decimal(str(low)).quantize(step, ROUND_FLOOR), Decimal(str(high)).quantize(step, ROUND_CEILING)
    return float(ends[0]), float(ends[1])


def count_numbers(rows: WeightedRows, settings: Mapping[Input, ColumnSettings]) -> Iterator[NumberPrebins]:
    """Count each number between its own cuts, or else round ones that part it into about equal weights."""
    numbers = [column for column in settings if not column.categorical]
    specials, values, weights = [], [], []
    for column in numbers:
        x = rows.sample[column.name].to_numpy()
        finite = np.isfinite(x)
        distinct, positions, counts = np.unique(x[finite], return_inverse=True, return_counts=True)
        specials.append(list(settings[column].special or ()))
        if settings[column].special is None or settings[column].seeks_codes:
            others = ~np.isin(distinct, specials[-1])
            specials[-1] += _sentinels(rows, column, distinct[others], counts[others])
        ordinary = ~np.isin(distinct, specials[-1])
        values.append(distinct[ordinary])
        weights.append(np.bincount(positions, rows.weights(rows.sample)[finite])[ordinary].astype(float))
    equal = equal_cuts(rows.data.con, values, PREBINS, weights)
    for column, special, cuts, distinct, mass in zip(numbers, specials, equal, values, weights, strict=True):
        rows.data.progress(f"Counting {column.name}")
        own = settings[column]
        edges = rounded(column, cuts, distinct, mass) if own.cuts is None else own.cuts
        yield _count_number(rows, column, own, edges, special)


def _sentinels(rows: WeightedRows, column: Input, values: Floats, counts: NDArray[np.intp]) -> list[float]:
    """The column's codes for "not known". A few rows may be a tail's, and a flag needs no codes."""
    found = placeholders(values, counts)
    if counts[found].sum() < _FEWEST_SENTINELS or np.count_nonzero(~found) < _FEWEST_VALUES:
        return []
    codes: list[float] = values[found].tolist()
    rows.data.note(f"Special values found in {column.name}: {listed(written(column, x) for x in codes)}.")
    return codes


def _count_number(
    rows: WeightedRows,
    column: Input,
    settings: ColumnSettings,
    cuts: Sequence[float],
    special: Sequence[float],
) -> NumberPrebins:
    tally = _count(rows, column, cuts, special)
    ordered = tally[: len(cuts) + 1, :2]

    limits: Limits | Partition = settings.limits(tally[:, :2].sum())
    span = None
    if settings.raw:
        ordinary = f"NOT list_contains({literals(special)}, {rows.data.fed(column)})"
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
        special=special,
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
