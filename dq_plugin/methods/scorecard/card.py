"""Turn the regression into points, and write them as tables."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dq_plugin.methods.scorecard.bins import Bin, Binning
from dq_plugin.methods.scorecard.pairs import TIMES, Pair
from dq_plugin.methods.scorecard.partition import Floats
from dq_plugin.methods.scorecard.regression import Estimate
from dq_plugin.methods.scorecard.selection import Term

_TEXT, _NUMBER = pa.string(), pa.float64()


class Scale:
    """`points = offset - factor * logit(pd)`."""

    def __init__(self, base_points: float, base_odds: float, pdo: float) -> None:
        self.factor = pdo / math.log(2)
        self.offset = base_points - self.factor * math.log(base_odds)

    def points(self, logits: Floats) -> Floats:
        """What adding so much to the log odds adds to the points."""
        return 0.0 - self.factor * logits


@dataclass(frozen=True)
class Characteristic:
    """A feature on the card: the points of each bin, and for a raw one, those for each unit of its value."""

    binning: Binning
    coefficient: float
    points: Floats
    per_unit: float

    @property
    def best(self) -> float:
        """The most points of a bin that is large enough to trust, or if none is, of any."""
        points = self.points.copy()
        points[0] += max(self.per_unit * end for end in self.binning.prebins.span or (0.0,))
        large = self.binning.prebins.trust.is_large(self.binning.tally)
        return float((points[large] if large.any() else points).max())


def characteristics(terms: Sequence[Term], estimate: Estimate, scale: Scale) -> list[Characteristic]:
    """The features share the intercept equally, so that a row's points are the sum of its bins'."""
    intercept, *coefficients = estimate.coefficients.tolist()
    binnings = list(dict.fromkeys(term.binning for term in terms))
    share = (scale.offset - scale.factor * intercept) / len(binnings)
    card = []
    for binning in binnings:
        points, on_woe, per_unit = np.full(len(binning.counts), share), 0.0, 0.0
        for term, coefficient in zip(terms, coefficients, strict=True):
            if term.binning is binning and term.is_raw:
                per_unit = -scale.factor * coefficient / term.scale
                points[0] -= per_unit * term.centre
            elif term.binning is binning:
                on_woe = coefficient
                points -= scale.factor * on_woe * binning.woe
        card.append(Characteristic(binning, on_woe, points, per_unit))
    return card


def scorecard_table(card: Sequence[Characteristic], unit: float) -> pa.Table:
    """A row per bin. Counts are in the given weights, of which `unit` is one row."""
    rows = [(each, bin) for each in card for bin in each.binning.bins]
    return pa.table(
        {
            "feature": [each.binning.name for each, _ in rows],
            "bin": [bin.label for _, bin in rows],
            **_counted([each.binning.counts for each in card], unit),
            "woe": np.concatenate([each.binning.woe for each in card]),
            "iv": np.concatenate([each.binning.iv for each in card]),
            "coefficient": [each.coefficient for each, _ in rows],
            "points": np.concatenate([each.points for each in card]),
            "points_per_unit": [each.per_unit if bin.kind == "raw" else 0.0 for each, bin in rows],
            **_described([bin for _, bin in rows]),
        }
    )


def pair_table(pairs: Sequence[Pair], counts: Sequence[Floats], scale: Scale, unit: float) -> pa.Table:
    """A row per cell, with the first feature's bands outermost."""
    rows = [(x, *bins) for x in pairs for bins in itertools.product(x.first.bins, x.second.bins)]
    owners, firsts, seconds = zip(*rows, strict=True)
    return pa.table(
        {
            "pair": [pair.name for pair in owners],
            "feature_1": [pair.first.name for pair in owners],
            "bin_1": [bin.label for bin in firsts],
            "feature_2": [pair.second.name for pair in owners],
            "bin_2": [bin.label for bin in seconds],
            **_counted(counts, unit),
            "points": scale.points(np.concatenate([pair.logits.ravel() for pair in pairs])),
            **_described(firsts, "_1"),
            **_described(seconds, "_2"),
        }
    )


def with_cells(scorecard: pa.Table, cells: pa.Table) -> pa.Table:
    """The card, followed by a row for each cell of a pair."""
    labels = zip(cells["bin_1"].to_pylist(), cells["bin_2"].to_pylist(), strict=True)
    rows = {
        "feature": cells["pair"],
        "bin": [TIMES.join(each) for each in labels],
        **{name: cells[name] for name in ("n", "goods", "bads", "bad_rate", "points")},
        "points_per_unit": np.zeros(len(cells)),
        "kind": ["pair"] * len(cells),
    }
    return pa.concat_tables([scorecard, pa.table(rows)], promote_options="permissive")


def _counted(counts: Sequence[Floats], unit: float) -> dict[str, pa.Array]:
    goods, bads = np.concatenate(counts).T * unit
    if all((x == x.round()).all() and x.sum() < 2**53 for x in (goods, bads)):
        goods, bads = goods.astype(np.int64), bads.astype(np.int64)
    n = goods + bads
    return {
        "n": n,
        "goods": goods,
        "bads": bads,
        "bad_rate": pa.array(bads / np.where(n > 0, n, 1), mask=n == 0),
    }


def _described(bins: Sequence[Bin], suffix: str = "") -> dict[str, pa.Array]:
    types = {"kind": _TEXT, "lower": _NUMBER, "upper": _NUMBER, "categories": pa.list_(_TEXT)}
    return {name + suffix: pa.array([getattr(x, name) for x in bins], type) for name, type in types.items()}


def coefficient_table(terms: Sequence[Term], estimate: Estimate, p_values: Floats, vif: Floats) -> pa.Table:
    """A row per term, with raw ones in their column's own units."""
    to_units = np.diag([1.0, *(1 / term.scale for term in terms)])
    to_units[0, 1:] = [-term.centre / term.scale for term in terms]
    shown = Estimate(
        to_units @ estimate.coefficients, to_units @ estimate.covariance @ to_units.T, estimate.loss
    )
    # Categories without an order are sorted by their bad rates, which is no trend.
    trends = [x.binning.partition.shape if x.binning.prebins.is_ordered else None for x in terms]
    return pa.table(
        {
            "feature": ["(intercept)", *(term.binning.name for term in terms)],
            "term": ["intercept", *("raw" if term.is_raw else "woe" for term in terms)],
            "coefficient": shown.coefficients,
            "std_error": shown.errors,
            "z": shown.coefficients / shown.errors,
            "p_value": [shown.p_values[0], *p_values],
            "vif": [None, *vif],
            "iv": pa.array([None, *(None if x.is_raw else x.binning.iv.sum() for x in terms)], _NUMBER),
            "trend": pa.array([None, *trends], _TEXT),
        }
    )
