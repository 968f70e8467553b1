"""How seldom the values of two categories occur together."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dq_plugin.db.sqlfiles import query
from dq_plugin.graph import Value
from dq_plugin.methods.anomalies.frame import Array, Category, Frame

MAX_PAIRS = 60
_MAX_CELLS = 100_000
_LEAST_INFORMATION = 0.01
_SURVEY_CELLS = 20_000_000
_USUAL_ROWS = 2000
_FAR = 3

_Two = tuple[Category, Category]


@dataclass(frozen=True)
class Pair:
    """Evidence against a row's two values. The counts are leave-one-out.

    Attributes:
        owners: The positions of the two inputs.
        shortfall: The log of the rows expected by chance over those observed.
        rarity: Minus the log of the share that the combination has among the rows of its rarer value.
        usual_rarity: The rarity that nine sampled rows in ten stay within.
    """

    owners: tuple[int, int]
    shortfall: Value
    rarity: Value
    usual_rarity: float

    @cached_property
    def clash(self) -> Value:
        """The stronger of the two. Rare values seldom meet by chance, so only their rarity can tell."""
        return self.rarity.graph.maximum(self.shortfall, self.rarity - (self.usual_rarity + _FAR))


def related_pairs(frame: Frame, categories: list[Category]) -> list[Pair]:
    """The pairs whose values depend on each other, strongest first."""
    variety = [pc.count_distinct(frame.sample[column.name]).as_py() for column in frame.inputs]
    by_variety = np.argsort(variety, kind="stable")[::-1].tolist()
    tables = [_Table(frame, *pair, by_variety) for pair in _choose(categories, len(frame.sample))]
    room = _MAX_CELLS
    for done, table in enumerate(sorted(tables, key=lambda each: len(each.cells))):
        table.limit(room // (len(tables) - done))
        room -= len(table.cells)
    return [table.evidence() for table in tables]


class _Table:
    """The counts of a pair's combinations in the training rows.

    A score cannot know whether its row was among them, so it takes one off. That would turn a combination
    seen once into one never seen, for all later rows. So such a cell keeps a fingerprint of its row, from a
    third column, and counts for the rows whose fingerprint differs.

    Attributes:
        cells: For each combination its two ranks, then its count less one or, negated, the fingerprint.
    """

    def __init__(self, frame: Frame, first: Category, second: Category, witnesses: list[int]) -> None:
        self._frame, self._first, self._second = frame, first, second
        # With no third column, rows that share the pair are alike, and so are their fingerprints.
        self._witness = next((i for i in witnesses if i not in (first.owner, second.owner)), first.owner)
        self._ranks = max(len(first.counts), len(second.counts))
        data, column = frame.data, frame.inputs[self._witness]
        counts = query(
            "anomalies/pair_counts",
            first=first.sql,
            second=second.sql,
            witness=data.fed(column),
            rows=data.rows,
        )
        found = data.con.sql(counts).to_arrow_table()
        alone = Frame(data, pa.table({column.name: found["witness"]}), [column])
        others = found["n"].to_numpy() - 1
        entries = np.where(others > 0, others, -alone.run(_fingerprint(alone, 0))[:, 0]).astype(np.int64)
        cells = np.column_stack([first.ranks(found["first"]), second.ranks(found["second"]), entries])
        self.cells: Array = cells[np.lexsort(cells.T[::-1])]

    def limit(self, most: int) -> None:
        """Forget the single rows, and then the rarest values, which thus give no evidence either way."""
        if len(self.cells) > most:
            self.cells = self.cells[self.cells[:, 2] > 0]
        if len(self.cells) > most:
            rarer = self.cells[:, :2].max(axis=1)
            self._ranks = int(np.sort(rarer)[most])
            self.cells = self.cells[rarer < self._ranks]

    def evidence(self) -> Pair:
        frame, first, second, cells = self._frame, self._first, self._second, self.cells
        g, stride = frame.g, len(second.counts) + 1
        cell = g.lookup(first.rank * stride + second.rank, [*(cells[:, 0] * stride + cells[:, 1]), -1])
        entry = g.take([*cells[:, 2], 0, 0], cell)
        observed = g.where(entry < 0, g.cast(~g.equal(-entry, _fingerprint(frame, self._witness))), entry)
        a, b = first.others(self._ranks), second.others(self._ranks)
        shortfall = g.log((a * b / frame.data.n + 0.5) / (observed + 0.5))
        rarity = g.log((g.minimum(a, b) + 1) / (observed + 0.05))
        usual = np.quantile(frame.run(rarity, frame.sample[:_USUAL_ROWS]), 0.9)
        return Pair((first.owner, second.owner), shortfall, rarity, float(usual))


def _fingerprint(frame: Frame, owner: int) -> Value:
    """An input hashed to a number from 1 to 99, by operations that every engine rounds alike."""
    g, ranks = frame.g, {category.owner: category.rank for category in frame.categories}
    stirred = ranks.get(owner, g.inputs[frame.inputs[owner].name]) * 161.80339887
    return g.each("Floor", g.fill(stirred - g.each("Floor", stirred), 0) * 98) + 1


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
