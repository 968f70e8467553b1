"""Train a network on every input, keep those that matter, and train a smaller one on them."""

import numpy as np

from dq_plugin.methods.anomalies.frame import Array
from dq_plugin.methods.anomalies.network import Network
from dq_plugin.methods.anomalies.sensitivity import Importance, importances

_PROBES, _PROBE_MARGIN = 40, 1.5
_LEAST_IMPORTANCE = 0.04
_PAIRS = 500
_ERROR, _ERROR_TRIALS = 0.01, 3


class Selection:
    """The full network and its analysis. An input can have several features; its strongest speaks for it.

    Shuffled copies of features join them as probes. They cannot matter, so an input must clearly outdo them.

    Attributes:
        inputs: The distinct `owners`, in order. The other attributes follow it.
        importance: That of each input.
        kept: Whether each is kept.
    """

    def __init__(self, x: Array, y: Array, owners: Array, hidden: int, seed: int) -> None:
        self._random = random = np.random.default_rng(seed)
        copied = np.resize(random.permutation(len(owners)), max(_PROBES, len(owners) // 4))
        x = np.hstack([x, random.permuted(x[:, copied], axis=0)])
        self._network = Network.fit(x, y, hidden, lasso=0.5, ridge=0.1, seed=seed)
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
        most = self.importance.mean.max()
        self._bar = max(_PROBE_MARGIN * found.mean[len(owners) :].max(), _LEAST_IMPORTANCE * most, 1e-9)
        self.kept = self.importance.mean >= min(self._bar, most)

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


def reduced_network(x: Array, y: Array, hidden: int, seed: int) -> Network:
    """The smaller network, on the kept inputs' features. `hidden` is the size of the full one."""
    return Network.fit(x, y, max(3 * hidden // 4, 1), lasso=0.05, ridge=0.3, seed=seed)


def held_out_odds(x: Array, y: Array, owners: Array, hidden: int, seed: int, folds: int) -> Array:
    """Each row's log odds from a network that never saw it, not even in choosing its inputs."""
    fold = np.argsort(np.argsort(y, kind="stable")) % folds
    odds = np.empty(len(y))
    for held in (fold == i for i in range(folds)):
        selection = Selection(x[~held], y[~held], owners, hidden, seed)
        kept = x[:, np.isin(owners, selection.inputs[selection.kept])]
        odds[held] = reduced_network(kept[~held], y[~held], hidden, seed).log_odds(kept[held])
    return odds
