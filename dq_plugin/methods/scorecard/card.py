"""Turn the regression into points, and write them as a graph and as tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dq_plugin.graph import Graph
from dq_plugin.methods.scorecard.bins import Binning
from dq_plugin.methods.scorecard.partition import Floats
from dq_plugin.methods.scorecard.regression import Estimate
from dq_plugin.methods.scorecard.selection import Term

_TEXT, _NUMBER = pa.string(), pa.float64()


class Scale:
    """`points = offset - factor * logit(pd)`."""

    def __init__(self, base_points: float, base_odds: float, pdo: float) -> None:
        self.factor = pdo / math.log(2)
        self.offset = base_points - self.factor * math.log(base_odds)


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


def write_graph(card: Sequence[Characteristic], scale: Scale) -> Graph:
    g = Graph([each.binning.prebins.column for each in card])
    points = g.concat(
        [x.binning.prebins.look_up(x.binning.partition.starts, g, x.points, x.per_unit) for x in card]
    )
    total = g.sum(points)
    g.output("dq_score", g.sigmoid((scale.offset - total) / scale.factor))
    g.output("dq_points", total)
    g.reasons(np.array([each.best for each in card]) - points)
    return g


def scorecard_table(card: Sequence[Characteristic], unit: float) -> pa.Table:
    """A row per bin. Counts are in the given weights, of which `unit` is one row."""
    goods, bads = np.concatenate([each.binning.counts for each in card]).T * unit
    if all((x == x.round()).all() and x.sum() < 2**53 for x in (goods, bads)):
        goods, bads = goods.astype(np.int64), bads.astype(np.int64)
    n = goods + bads
    rows = [(each, bin) for each in card for bin in each.binning.prebins.bins(each.binning.partition.starts)]
    return pa.table(
        {
            "feature": [each.binning.name for each, _ in rows],
            "bin": [bin.label for _, bin in rows],
            "n": n,
            "goods": goods,
            "bads": bads,
            "bad_rate": pa.array(bads / np.where(n > 0, n, 1), mask=n == 0),
            "woe": np.concatenate([each.binning.woe for each in card]),
            "iv": np.concatenate([each.binning.iv for each in card]),
            "coefficient": [each.coefficient for each, _ in rows],
            "points": np.concatenate([each.points for each in card]),
            "points_per_unit": [each.per_unit if bin.kind == "raw" else 0.0 for each, bin in rows],
            "kind": [bin.kind for _, bin in rows],
            "lower": pa.array([bin.lower for _, bin in rows], _NUMBER),
            "upper": pa.array([bin.upper for _, bin in rows], _NUMBER),
            "categories": pa.array([bin.categories for _, bin in rows], pa.list_(_TEXT)),
        }
    )


def coefficient_table(terms: Sequence[Term], estimate: Estimate, p_values: Floats, vif: Floats) -> pa.Table:
    """A row per term, with raw ones in their column's own units."""
    to_units = np.diag([1.0, *(1 / term.scale for term in terms)])
    to_units[0, 1:] = [-term.centre / term.scale for term in terms]
    shown = Estimate(
        to_units @ estimate.coefficients, to_units @ estimate.covariance @ to_units.T, estimate.loss
    )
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
            "trend": pa.array([None, *(term.binning.partition.shape for term in terms)], _TEXT),
        }
    )
