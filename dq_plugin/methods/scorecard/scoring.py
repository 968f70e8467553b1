"""Write a card as a graph: a row's points, and those that each feature loses.

A feature loses what the row would gain if that feature alone took its best value, among those that enough
training rows have. Where it is in a pair, which value is best depends on the row.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dq_plugin.graph import Graph, Value
from dq_plugin.methods.scorecard.bins import Binning
from dq_plugin.methods.scorecard.card import Characteristic, Scale
from dq_plugin.methods.scorecard.pairs import Pair
from dq_plugin.methods.scorecard.partition import Floats
from dq_plugin.methods.scorecard.rows import WeightedRows


def write_graph(
    rows: WeightedRows, card: Sequence[Characteristic], pairs: Sequence[Pair], scale: Scale
) -> Graph:
    """It reads those of the inputs that the card or a pair has."""
    own = {each.binning.name: each for each in card}
    bands = {each.name: each for pair in pairs for each in (pair.first, pair.second)}
    g = Graph([column for column in rows.data.inputs if column.name in own or column.name in bands])

    band = {name: _look_up(g, each, np.arange(float(len(each.tally)))) for name, each in bands.items()}
    tables = {(pair.first.name, pair.second.name): scale.points(pair.logits) for pair in pairs}
    parts: dict[tuple[str, ...], Value] = {
        **{(name,): _look_up(g, each.binning, each.points, each.per_unit) for name, each in own.items()},
        **{(a, b): g.take(x.ravel(), band[a] * x.shape[1] + band[b]) for (a, b), x in tables.items()},
    }

    def best(name: str) -> Value | float:
        if name not in bands:
            return own[name].best
        alone = _best_in_each(bands[name], own.get(name), rows.sample)
        trusted = np.isfinite(alone)
        beside = [g.take(x[trusted].T, band[b]) for (a, b), x in tables.items() if a == name]
        beside += [g.take(x[:, trusted], band[a]) for (a, b), x in tables.items() if b == name]
        return g.max(g.total(beside) + alone[trusted])

    total = g.sum(g.concat(list(parts.values())))
    g.output("dq_score", g.sigmoid((scale.offset - total) / scale.factor))
    g.output("dq_points", total)
    g.reasons(
        g.concat([best(x) - g.total([parts[names] for names in parts if x in names]) for x in g.inputs])
    )
    return g


def _look_up(g: Graph, binning: Binning, values: Floats, per_unit: float = 0.0) -> Value:
    return binning.prebins.look_up(binning.partition.starts, g, values, per_unit)


def _best_in_each(bands: Binning, own: Characteristic | None, sample: pa.Table) -> Floats:
    """The most points of a feature's own bins within each band. A band too small to trust has -inf."""
    best = np.full(len(bands.tally), -np.inf)
    points = np.minimum(own.points, own.best)[own.binning.positions(sample)] if own else 0.0
    np.maximum.at(best, bands.positions(sample), points)
    return np.where(bands.prebins.trust.is_large(bands.tally), best, -np.inf)
