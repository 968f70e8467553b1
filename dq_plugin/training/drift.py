"""Record how the inputs and the score were spread at training, for `NAME_drift` to compare with."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dq_plugin.db.fetching import row
from dq_plugin.db.sqlfiles import query
from dq_plugin.graph.signature import MISSING_TEXT, Input
from dq_plugin.training.data import TrainingData

BINS = 10
OWN_BIN_LEVELS = 20
"""The commonest categories have a bin each, and the rest share one: sparse bins would inflate PSI."""
_OTHER = "(other)"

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
    features: dict[str, list[_Key]] = {}
    cuts: list[list[float] | None] = []
    ranges = _ranges(data, [column for column in inputs if not column.categorical])
    for column in inputs:
        if column.categorical:
            features[column.name] = list(_category_keys(column, data.levels(column)[0], sample[column.name]))
            cuts.append(None)
        else:
            values = sample[column.name].to_numpy()
            low, high = ranges[column.name]
            cuts.append(edges := [low, *_quantiles(values), math.nextafter(high, math.inf)])
            features[column.name] = list(_number_keys(values, edges))
    # Just under the scores themselves, which engines may round either way.
    with np.errstate(over="ignore"):
        inner = [cut - 1e-9 * max(1.0, abs(cut)) for cut in _quantiles(scores.round(10))]
    cuts.append(edges := [-np.finfo(float).max, *inner, np.finfo(float).max])
    features["dq_score"] = list(_number_keys(scores, edges))

    keys = [(position, name, *key) for position, name in enumerate(features) for key in features[name]]
    table = pa.table(list(map(list, zip(*keys, strict=True))), names=["position", "feature", *_Key._fields])
    return table, cuts


def with_new_levels(earlier: pa.Table, later: pa.Table, cuts: Cuts) -> pa.Table:
    """The earlier profile, which now also knows the categories that only the later one has."""
    keys = ["position", "number", "level"]
    categories = [position for position, edges in enumerate(cuts) if edges is None]
    new = later.filter(pc.field("position").isin(categories) & ~pc.field("missing"))
    rows = new.join(earlier.select(keys), keys, join_type="left anti").to_pylist()
    others = [row | {"bin": OWN_BIN_LEVELS, "label": _OTHER, "n": 0} for row in rows]
    return pa.concat_tables([earlier, pa.Table.from_pylist(others, earlier.schema)])


def _ranges(data: TrainingData, inputs: Sequence[Input]) -> dict[str, tuple[float, float]]:
    if not inputs:
        return {}
    cells = ", ".join(f"{data.fed(column)} AS c{i}" for i, column in enumerate(inputs))
    ends = row(data.con, query("training/ranges", cells=cells, rows=data.rows))
    return {x.name: (ends[i] or 0.0, ends[len(inputs) + i] or 0.0) for i, x in enumerate(inputs)}


def _quantiles(values: NDArray[np.float64]) -> list[float]:
    """Cuts that start bins of about equal size. A value that fills several bins gets one of its own."""
    ordered = np.sort(values[np.isfinite(values)])
    if not len(ordered):
        return []
    starts = np.searchsorted(ordered, ordered[np.arange(1, BINS) * len(ordered) // BINS - 1], side="right")
    return [float(cut) for cut in np.unique(ordered[starts[starts < len(ordered)]])]


def _number_keys(values: NDArray[np.float64], edges: Sequence[float]) -> Iterator[_Key]:
    """The first and last slot lie outside the training range, and count in the outer bins."""
    missing = np.isnan(values)
    counts = np.bincount(np.searchsorted(edges, values[~missing], side="right"), minlength=len(edges) + 1)
    labels = [f"[{a:.6g}, {b:.6g})" for a, b in itertools.pairwise([-math.inf, *edges[1:-1], math.inf])]
    for slot, n in enumerate(counts.tolist()):
        bin = min(max(slot - 1, 0), len(labels) - 1)
        yield _Key(float(slot), "", bin, labels[bin], n, outside=slot in (0, len(edges)))
    yield _Key(math.nan, "", len(labels), None, int(missing.sum()), missing=True)


def _category_keys(column: Input, levels: Sequence[Any], values: pa.ChunkedArray) -> Iterator[_Key]:
    counted = pc.value_counts(values)
    counts = Counter(dict(zip(counted.field(0).to_pylist(), counted.field(1).to_pylist(), strict=True)))
    known = 0
    for rank, level in enumerate(levels):
        label = column.label(level) if rank < OWN_BIN_LEVELS else _OTHER
        number, text = (0.0, level) if column.is_text else (level, "")
        known += counts[level]
        yield _Key(number, text, min(rank, OWN_BIN_LEVELS), label, counts[level])
    number, text = (0.0, MISSING_TEXT) if column.is_text else (math.nan, "")
    yield _Key(number, text, OWN_BIN_LEVELS + 1, None, len(values) - known, missing=True)
