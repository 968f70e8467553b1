"""How seldom the values of two categories occur together."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dq_plugin.graph import Value
from dq_plugin.methods.anomalies.frame import Array, Category, Frame
from dq_plugin.sqlfiles import query

MAX_PAIRS = 60
_MAX_CELLS = 100_000
_LEAST_INFORMATION = 0.01
_SURVEY_CELLS = 20_000_000

_Two = tuple[Category, Category]


@dataclass(frozen=True)
class Pair:
    """Evidence against a row's two values. Every count leaves one row out, so no row vouches for itself.

    Attributes:
        owners: The positions of the two inputs.
        shortfall: The log of the rows expected by chance over those observed.
        rarity: Minus the log of the share that the combination has among the rows of its rarer value.
    """

    owners: tuple[int, int]
    shortfall: Value
    rarity: Value


def related_pairs(frame: Frame, categories: list[Category]) -> list[Pair]:
    """The pairs whose values depend on each other, strongest first."""
    counted = {pair: _count(frame, *pair) for pair in _choose(categories, len(frame.sample))}
    pairs: dict[_Two, Pair] = {}
    room = _MAX_CELLS
    for pair, cells in sorted(counted.items(), key=lambda each: len(each[1])):
        # Past the limit the rarest values give no evidence. Dropping single cells would give false evidence.
        rarer, most = np.sort(cells[:, :2].max(axis=1)), room // (len(counted) - len(pairs))
        ranks = int(rarer[most] if len(cells) > most else max(len(each.counts) for each in pair))
        cells = cells[cells[:, :2].max(axis=1) < ranks]
        room -= len(cells)
        pairs[pair] = _evidence(frame, *pair, cells, ranks)
    return [pairs[pair] for pair in counted]


def presence(frame: Frame, number: int, zero_is_absent: bool) -> Category:
    """Whether a number is missing (0), zero (1) or given (2), as a category."""
    g, owner, values = frame.g, frame.numbers[number], frame.values[:, number]
    x, fed, zero = frame.x[number], frame.data.fed(frame.inputs[owner]), 1 if zero_is_absent else 2
    sql = f"CASE WHEN isnan({fed}) THEN 0 WHEN {fed} = 0 THEN {zero} ELSE 2 END"
    counts = dict(
        frame.data.con.execute(f"SELECT {sql}, count(*) FROM {frame.data.rows} GROUP BY 1").fetchall()
    )
    rank = g.where(g.is_missing(x), 0, g.where(g.equal(x, 0), zero, 2))
    sampled = np.select([np.isnan(values), values == 0], [0, zero], 2)
    return Category(
        owner, sql, pd.RangeIndex(3), np.array([counts.get(i, 0) for i in range(3)]), rank, sampled
    )


def _choose(categories: list[Category], sampled: int) -> list[_Two]:
    """Rank pairs by mutual information beyond chance, but give each column its best partner first."""
    candidates = list(itertools.combinations(categories, 2))
    rows = min(sampled, max(_SURVEY_CELLS // max(len(candidates), 1), 200))

    def entropy(first: Array, second: Array) -> float:
        counts = np.unique(first.astype(np.int64) << 32 | second, return_counts=True)[1]
        return float(-counts @ np.log(counts)) / rows

    strengths = {}
    for first, second in candidates:
        a, b = first.sampled[:rows], second.sampled[:rows]
        # The sample is in random order, so a shift pairs the values by chance.
        strengths[first, second] = entropy(a, np.roll(b, 1)) - entropy(a, b)
    leading, rest, covered = list[_Two](), list[_Two](), set[Category]()
    for pair in sorted(candidates, key=lambda pair: -strengths[pair]):
        if strengths[pair] >= _LEAST_INFORMATION + 1 / np.sqrt(rows):
            (rest if covered.issuperset(pair) else leading).append(pair)
            covered.update(pair)
    return (leading + rest)[:MAX_PAIRS]


def _count(frame: Frame, first: Category, second: Category) -> Array:
    """A row for each combination in the training rows: its two ranks and its count."""
    counts = query("anomalies/pair_counts", first=first.sql, second=second.sql, rows=frame.data.rows)
    found = frame.data.con.sql(counts).to_arrow_table()
    cells = np.column_stack(
        [first.ranks(found["first"]), second.ranks(found["second"]), found["n"].to_numpy()]
    )
    return np.asarray(cells[np.lexsort(cells.T[::-1])])


def _evidence(frame: Frame, first: Category, second: Category, cells: Array, ranks: int) -> Pair:
    g, stride = frame.g, len(second.counts) + 1
    cell = g.lookup(first.rank * stride + second.rank, [*(cells[:, 0] * stride + cells[:, 1]), -1])
    observed = g.take([*(cells[:, 2] - 1), 0, 0], cell)
    a, b = (each.take((each.counts[:ranks] - 1).clip(0), 0) for each in (first, second))
    shortfall = g.log((a * b / frame.data.n + 0.5) / (observed + 0.5))
    return Pair((first.owner, second.owner), shortfall, g.log((g.minimum(a, b) + 1) / (observed + 0.05)))
