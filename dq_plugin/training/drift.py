"""Record how the inputs and the score were spread at training, for `NAME_drift` to compare with."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dq_plugin.db.intervals import interval_labels
from dq_plugin.graph.signature import MISSING_TEXT, Input
from dq_plugin.training.bins import equal_cuts
from dq_plugin.training.data import TrainingData

BINS = 10
_ROUNDING = 1e-9
"""Engines agree on a score to this, so its cuts lie as far from the scores themselves."""

Cuts = Sequence[Sequence[float] | None]
"""For each input and then the score, the edges that drift counts by; None for categories."""


class _Key(NamedTuple):
    """A level of a category, or the slot of a number among its cuts, and the bin that it counts in."""

    number: float
    level: str
    bin: int
    label: str | None
    n: int
    missing: bool = False
    outside: bool = False


def profile(
    data: TrainingData, inputs: Sequence[Input], sample: pa.Table, scores: NDArray[np.float64]
) -> tuple[pa.Table, Cuts]:
    """The profile's table, and each feature's cuts. Counts are the sample's; ranges and levels, all rows'."""
    weights = data.weights(sample)
    numbers = [column for column in inputs if not column.categorical]
    values = {column.name: sample[column.name].to_numpy() for column in numbers}
    with np.errstate(over="ignore"):
        values["dq_score"] = scores.round(10)
    largest = np.finfo(float).max
    ranges = data.ranges(numbers) | {"dq_score": (-largest, math.nextafter(largest, 0))}
    cuts: dict[str, list[float]] = {}
    features: dict[str, list[_Key]] = {}
    inner_cuts = equal_cuts(data.con, list(values.values()), BINS, [weights] * len(values))
    for name, inner in zip(values, inner_cuts, strict=True):
        margin = _ROUNDING if name == "dq_score" else 0
        cuts[name], features[name] = _number_keys(values[name], weights, inner, ranges[name], margin)
    for column in (column for column in inputs if column.categorical):
        features[column.name] = list(
            _category_keys(column, data.levels(column)[0], sample[column.name], weights)
        )
    names = [*(column.name for column in inputs), "dq_score"]
    keys = [(position, name, *key) for position, name in enumerate(names) for key in features[name]]
    table = pa.table(list(map(list, zip(*keys, strict=True))), names=["position", "feature", *_Key._fields])
    return table, [cuts.get(name) for name in names]


def with_new_levels(earlier: pa.Table, later: pa.Table, cuts: Cuts) -> pa.Table:
    """The earlier profile, which now also knows the categories that only the later one has."""
    keys = ["position", "number", "level"]
    categories = [position for position, edges in enumerate(cuts) if edges is None]
    new = later.filter(pc.field("position").isin(categories) & ~pc.field("missing"))
    rows = new.join(earlier.select(keys), keys, join_type="left anti").to_pylist()
    others = [row | {"n": 0} for row in rows]
    return pa.concat_tables([earlier, pa.Table.from_pylist(others, earlier.schema)])


def with_moved_scores(table: pa.Table, cuts: Cuts, move: Callable[[float], float]) -> tuple[pa.Table, Cuts]:
    """The profile and cuts of a model whose scores have gone through a rising function."""
    edges = [*map(move, cuts[-1] or ())]
    rows = table.to_pylist()
    slots = [row for row in rows if row["position"] == len(cuts) - 1 and not row["missing"]]
    bins = [list(group) for _, group in groupby(sorted(slots, key=itemgetter("number")), itemgetter("label"))]
    starts = [edges[int(first["number"]) - 1] for first, *_ in bins[1:]]
    for group, label in zip(bins, _labels(starts), strict=True):
        for row in group:
            row["label"] = label
    return pa.Table.from_pylist(rows, table.schema), [*cuts[:-1], edges]


def _labels(cuts: Sequence[float]) -> list[str]:
    return interval_labels([float(f"{x:.6g}") for x in cuts])


def _number_keys(
    values: NDArray[np.float64],
    weights: NDArray[np.float64],
    inner: Sequence[float],
    ends: tuple[float, float],
    margin: float,
) -> tuple[list[float], list[_Key]]:
    """A number's edges, and a key for each slot. The first and last slot lie outside the training range.

    As in `dq_psi`, those two count in the outer bins, unless there are so few values that each has a bin.
    Then whatever lies between or beyond them has bins of its own too.
    """
    missing, distinct = np.isnan(values), np.unique(values[np.isfinite(values)]).tolist()
    is_few = len(distinct) <= BINS
    starts = [x - margin * max(1.0, abs(x)) for x in (distinct if is_few else inner)]
    stops = [math.nextafter(x + margin * max(1.0, abs(x)), math.inf) for x in distinct if is_few]
    edges = sorted({ends[0], *starts, *stops, math.nextafter(ends[1], math.inf)})
    slots = np.where(missing, len(edges) + 1, np.searchsorted(edges, values, side="right"))
    *counts, missed = _counts(slots, weights, len(edges) + 2)
    labels = _labels(inner)
    intervals = np.searchsorted(starts[is_few:], [-math.inf, *edges], side="right").tolist()
    keys = [
        _Key(float(slot), "", slot if is_few else i, labels[i], n, outside=slot in (0, len(edges)))
        for slot, (i, n) in enumerate(zip(intervals, counts, strict=True))
    ]
    return edges, [*keys, _Key(math.nan, "", len(keys), None, missed, missing=True)]


def _category_keys(
    column: Input, levels: Sequence[Any], values: pa.ChunkedArray, weights: NDArray[np.float64]
) -> Iterator[_Key]:
    ranks = pc.index_in(values, pa.array(levels, values.type)).fill_null(len(levels))
    counts = _counts(ranks.to_numpy(), weights, len(levels) + 1)
    for rank, level in enumerate(levels):
        number, text = (0.0, level) if column.is_text else (level, "")
        yield _Key(number, text, rank, column.label(level), counts[rank])
    number, text = (0.0, MISSING_TEXT) if column.is_text else (math.nan, "")
    yield _Key(number, text, len(levels), None, counts[-1], missing=True)


def _counts(slots: NDArray[Any], weights: NDArray[np.float64], size: int) -> list[int]:
    """The weight in each slot, in whole rows that sum to Kish's effective sample size, which a test needs."""
    weights = weights / weights.max()
    effective = np.bincount(slots, weights, size) * (weights.sum() / (weights @ weights))
    # Rounding the running total keeps the weight of many light categories.
    return [*map(int, np.diff(effective.cumsum().round(), prepend=0))]
