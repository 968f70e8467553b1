"""Choose two-way tables that add to the card's log odds.

Tables are added one at a time: the pair that best explains what is left over is tried by cross-validation,
and kept if it predicts the held-out rows better. The additive card stays as it is.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import expit

from dq_plugin.methods.scorecard.bands import correlation
from dq_plugin.methods.scorecard.bins import Binning
from dq_plugin.methods.scorecard.partition import Floats
from dq_plugin.methods.scorecard.rows import WeightedRows
from dq_plugin.methods.scorecard.smoothing import SmoothTable
from dq_plugin.training.data import TARGET

TIMES = " \N{MULTIPLICATION SIGN} "

MOST_FEATURES = 40
"""The pairs of so many features take about a second to rank."""

_SHORTLIST = 40
"""After the first ranking, only this many pairs more than were asked for are ranked again."""

_LEAST_RATIO = 20
"""Noise multiplies the likelihood of held-out rows by so much at most once in so many times."""

_FOLDS = 5
_PATIENCE = 5
"""The search ends when so many pairs in a row have failed."""

_STEPS, _SWEEPS = 3, 4
"""Newton's steps for a table on trial, and the rounds in which the kept tables adjust to each other."""


@dataclass(frozen=True, eq=False)
class Pair:
    """`logits` has a row for each band of the first feature, and a column for each of the second."""

    first: Binning
    second: Binning
    logits: Floats

    @property
    def name(self) -> str:
        return self.first.name + TIMES + self.second.name

    def cells(self, rows: pa.Table) -> NDArray[np.intp]:
        """Each row's position in the flattened table."""
        return np.ravel_multi_index(
            (self.first.positions(rows), self.second.positions(rows)), self.logits.shape
        )


def choose_pairs(rows: WeightedRows, features: Sequence[Binning], logit: Floats, most: int) -> list[Pair]:
    """Up to `most` pairs of these features, which are in bands.

    `logit` has the additive card's log odds for the rows of the sample.
    """
    positions = {each: each.positions(rows.sample).astype(np.intp) for each in features}
    correlations = {each: correlation(each) for each in features}
    bad, weights = rows.sample[TARGET].to_numpy(), rows.weights(rows.sample)
    # The weights sum to Kish's effective size, or heavy ones would pass any pair.
    weights = weights * weights.sum() / (weights @ weights)

    def table(a: Binning, b: Binning) -> SmoothTable:
        prior = np.kron(correlations[a], correlations[b]).astype(np.float64)
        return SmoothTable(positions[a] * len(b.tally) + positions[b], prior)

    # Each fold has log odds of its own, from tables that never saw its rows. The last holds out none.
    fold = np.arange(len(bad)) % _FOLDS
    fold_weights = [weights * (fold != each) for each in range(_FOLDS + 1)]
    logits = np.tile(logit, (_FOLDS + 1, 1))

    def held_out_loss(logits: Floats) -> float:
        return float(weights @ np.logaddexp(0, np.where(bad, -1, 1) * logits[fold, np.arange(len(bad))]))

    candidates = list(itertools.combinations(features, 2))
    # Like a feature's bins, a pair must multiply the likelihood by the number that it was picked from.
    least_gain = math.log(max(len(candidates), _LEAST_RATIO))
    kept: dict[tuple[Binning, Binning], tuple[SmoothTable, Floats]] = {}
    failures = 0
    while candidates and len(kept) < most and failures < _PATIENCE:
        if not failures:
            chance = expit(logits[-1])
            pull, stiffness = weights * (bad - chance), weights * chance * (1 - chance)
            promises = {pair: table(*pair).promise(pull, stiffness) for pair in candidates}
            candidates = sorted(candidates, key=promises.__getitem__, reverse=True)[: most + _SHORTLIST]
        pair = candidates.pop(0)
        trial = table(*pair).scaled(promises[pair].variance)
        fits = np.array([trial.fit(x, bad, w, _STEPS) for x, w in zip(logits, fold_weights, strict=True)])
        moved = logits + fits[:, trial.cells]
        if held_out_loss(logits) - held_out_loss(moved) > least_gain:
            logits, kept[pair], failures = moved, (trial, fits[-1]), 0
        else:
            failures += 1

    logit = logits[-1]
    for _, (trial, values) in itertools.product(range(_SWEEPS), kept.values()):
        logit -= values[trial.cells]
        values[:] = trial.fit(logit, bad, weights, 1, values)
        logit += values[trial.cells]
    return [Pair(a, b, values.reshape(len(a.tally), -1)) for (a, b), (_, values) in kept.items()]


def count_cells(rows: WeightedRows, pairs: Sequence[Pair]) -> list[Floats]:
    """The goods and bads in all the rows, for each cell of each pair."""
    counts = [np.zeros((pair.logits.size, 2)) for pair in pairs]
    for batch in rows.batches(each.prebins.column for pair in pairs for each in (pair.first, pair.second)):
        bad, weights = batch[TARGET].to_numpy(), rows.weights(batch)
        for pair, own in zip(pairs, counts, strict=True):
            own += np.bincount(2 * pair.cells(batch) + bad, weights, own.size).reshape(-1, 2)
    return counts
