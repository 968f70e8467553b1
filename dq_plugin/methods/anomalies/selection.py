"""Train a network on every input, keep those that matter, and train a smaller one on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dq_plugin.methods.anomalies.frame import Array
from dq_plugin.methods.anomalies.network import Network
from dq_plugin.methods.anomalies.sensitivity import Importance, importances

START = -2
"""The owner of the features that carry the starting score."""

_PROBES, _PROBE_MARGIN = 40, 1.5
_LEAST_IMPORTANCE = 0.04
_PAIRS = 500
_ERROR, _ERROR_TRIALS = 0.01, 3


@dataclass(frozen=True)
class Design:
    """Reviewed rows to train a network on.

    Attributes:
        x, y: Their features and verdicts.
        owners: For each feature, the position of its input, or a negative mark such as `START`.
        direct: For each feature, whether it skips the hidden layer.
    """

    x: Array
    y: Array
    owners: Array
    direct: Array

    def rows(self, which: Array) -> Self:
        return replace(self, x=self.x[which], y=self.y[which])

    def of(self, inputs: Sequence[int]) -> Self:
        kept = np.isin(self.owners, inputs)
        return replace(self, x=self.x[:, kept], owners=self.owners[kept], direct=self.direct[kept])

    def network(self, hidden: int, seed: int, *, lasso: float, ridge: float) -> Network:
        start = self.owners == START
        return Network.fit(self.x, self.y, self.direct, start, hidden, lasso=lasso, ridge=ridge, seed=seed)


@dataclass(frozen=True)
class Training:
    """How networks are trained. With `keeps_start`, the starting score stays however little it matters."""

    hidden: int
    seed: int
    folds: int
    keeps_start: bool

    def reduced(self, design: Design) -> Network:
        """The smaller network, on the kept inputs' features."""
        return design.network(max(3 * self.hidden // 4, 1), self.seed, lasso=0.05, ridge=0.3)

    def held_out_odds(self, design: Design) -> Array:
        """Each row's log odds from a network that never saw it, not even in choosing its inputs."""
        fold = np.argsort(np.argsort(design.y, kind="stable")) % self.folds
        odds = np.empty(len(fold))
        for held in (fold == i for i in range(self.folds)):
            is_alone = (design.owners == START).all()
            kept = design if is_alone else design.of(Selection(design.rows(~held), self).kept)
            odds[held] = self.reduced(kept.rows(~held)).log_odds(kept.x[held])
        return odds


class Selection:
    """The full network and its analysis. An input can have several features; its strongest speaks for it.

    Shuffled copies of features join them as probes. They cannot matter, so an input must clearly outdo them.

    Attributes:
        inputs: The distinct owners, in order.
        importance: That of each input.
        kept: The inputs that matter.
    """

    def __init__(self, design: Design, training: Training) -> None:
        self._random = random = np.random.default_rng(training.seed)
        owners, y = design.owners, design.y
        copied = np.resize(
            random.permutation(np.flatnonzero(owners != START)), max(_PROBES, len(owners) // 4)
        )
        x = np.hstack([design.x, random.permuted(design.x[:, copied], axis=0)])
        probed = Design(x, y, *(np.append(each, each[copied]) for each in (owners, design.direct)))
        self._network = probed.network(training.hidden, training.seed, lasso=0.5, ridge=0.1)
        # Confirmed and cleared rows alternate. Between two cleared rows the network is all but flat.
        sides = np.flatnonzero(y), np.flatnonzero(~y)
        pairs = min(_PAIRS, max(map(len, sides)))
        self._rows = x[np.column_stack([np.resize(side, pairs) for side in sides]).ravel()]

        found = importances(self._network, self._rows)
        self.inputs = np.unique(owners)
        self._strongest = [
            np.where(owners == each, found.mean[: len(owners)], -1).argmax() for each in self.inputs
        ]
        self.importance = Importance(*(each[self._strongest] for each in found))
        # A start that nobody chose has slopes of its own, which would set the bar above its equals.
        most = self.importance.mean[(self.inputs != START) | training.keeps_start].max()
        self._bar = max(_PROBE_MARGIN * found.mean[len(owners) :].max(), _LEAST_IMPORTANCE * most, 1e-9)
        matters = self.importance.mean >= min(self._bar, most)
        self.kept: list[int] = self.inputs[matters | ((self.inputs == START) & training.keeps_start)].tolist()

    def stability(self) -> Array:
        """1 less the largest relative change of each importance, under errors of 1% of a deviation.

        An importance too small to be kept is measured against the least that would be.
        """
        trials = [
            importances(self._network, self._random.normal(self._rows, _ERROR)).mean[self._strongest]
            for _ in range(_ERROR_TRIALS)
        ]
        change = abs(np.array(trials) - self.importance.mean).max(axis=0)
        return np.asarray((1 - change / np.maximum(self.importance.mean, self._bar)).clip(0))
