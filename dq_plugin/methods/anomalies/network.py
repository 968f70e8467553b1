"""A neural classifier with one smooth hidden layer, which corrects a score that passes it by."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit, logit

from dq_plugin.graph import Value
from dq_plugin.methods.anomalies.frame import Array

_STEPS = 200
_PATH_POINTS = 4
_LEAST_SLOPE = 0.02
"""Above 0, so that rows which the correction treats alike keep the order of the starting score."""
_DIRECT_LASSO = 1.5
"""A direct feature needs a pull that none of some hundreds of useless ones would have. The starting score
explains most verdicts, so this is three or four deviations of what is left."""
_SLOPE_RIDGE = 0.02
"""Just enough to keep the slopes finite where the starting score makes no mistake."""


@dataclass(frozen=True)
class Network:
    """`tanh(x @ weights + biases) @ votes + x @ slopes + offset`, as log odds."""

    weights: Array
    biases: Array
    votes: Array
    offset: float
    slopes: Array

    @classmethod
    def fit(
        cls,
        x: Array,
        y: Array,
        direct: Array,
        start: Array,
        hidden: int,
        *,
        lasso: float,
        ridge: float,
        seed: int,
    ) -> Network:
        """Minimise the log loss by L-BFGS, with a group lasso that draws useless features' weights to 0.

        `lasso` is in standard deviations of the pull that a feature of pure noise has. The features that
        are marked `direct` skip the hidden layer, and have slopes of 0 or more. Those of them that
        are marked `start` are spared the lasso.
        """
        passing, x = x[:, direct], x[:, ~direct]
        width = x.shape[1]
        hidden *= width > 0
        pulls = np.where(start[direct], 0, _DIRECT_LASSO * np.sqrt(len(y) * y.var()))
        lasso *= np.sqrt(len(y) * y.var())

        def unpack(flat: Array) -> Network:
            weights, biases, votes, offset, slopes = np.split(
                flat, np.cumsum([width * hidden, hidden, hidden, 1])
            )
            return cls(weights.reshape(width, hidden), biases, votes, float(offset[0]), slopes)

        def loss(flat: Array) -> tuple[float, Array]:
            net = unpack(flat)
            layer = net._layer(x)
            odds = layer @ net.votes + passing @ net.slopes + net.offset
            error = expit(odds) - y
            back = np.outer(error, net.votes) * (1 - layer**2)
            norms = np.sqrt(np.square(net.weights).sum(axis=1, keepdims=True) + 1e-4)
            penalty = lasso * norms.sum() + ridge / 2 * (np.square(norms).sum() + net.votes @ net.votes)
            penalty += _SLOPE_RIDGE / 2 * net.slopes @ net.slopes + pulls @ net.slopes
            gradient = [
                (x.T @ back + net.weights * (lasso / norms + ridge)).ravel(),
                back.sum(axis=0),
                layer.T @ error + ridge * net.votes,
                [error.sum()],
                passing.T @ error + _SLOPE_RIDGE * net.slopes + pulls,
            ]
            return np.logaddexp(0, odds).sum() - y @ odds + penalty, np.concatenate(gradient)

        sizes = [width * hidden, hidden, hidden]
        scales = np.repeat([0.5 / np.sqrt(width or 1), 0.5, 1 / np.sqrt(hidden or 1)], sizes)
        first = np.append(np.random.default_rng(seed).normal(0, scales), logit(y.mean()))
        least = start[direct] * _LEAST_SLOPE
        bounds = Bounds(np.append(np.full(len(first), -np.inf), least))
        options = {"maxiter": _STEPS}
        net = unpack(
            minimize(loss, [*first, *least], jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
        )
        weights, slopes = np.zeros((len(direct), hidden)), np.zeros(len(direct))
        weights[~direct], slopes[direct] = net.weights, net.slopes
        return replace(net, weights=weights, slopes=slopes)

    def of(self, features: Array) -> Network:
        """Without the other features, which must have no weight."""
        return replace(self, weights=self.weights[features], slopes=self.slopes[features])

    def _layer(self, x: Array) -> Array:
        return np.asarray(np.tanh(x @ self.weights + self.biases))

    def log_odds(self, x: Array) -> Array:
        return np.asarray(self._layer(x) @ self.votes + x @ self.slopes + self.offset)

    def gradient(self, x: Array) -> Array:
        """The derivative of each row's log odds by each feature."""
        return np.asarray((1 - self._layer(x) ** 2) * self.votes @ self.weights.T + self.slopes)

    def written(self, x: Value) -> tuple[Value, Value]:
        """In a graph: the log odds, and each feature's part in their rise from those at 0.

        The parts are integrated gradients, so they add up to about that rise.
        """
        if not len(self.votes):
            return x @ self.slopes + self.offset, x * self.slopes
        g, sums = x.graph, x @ self.weights
        layers = g.concat(
            [g.tanh(sums * (i + 0.5) / _PATH_POINTS + self.biases) for i in range(_PATH_POINTS)]
        )
        average = np.tile(np.diag(self.votes), (_PATH_POINTS, 1)) / _PATH_POINTS
        slopes = (1 - layers * layers) @ average @ self.weights.T
        return g.tanh(sums + self.biases) @ self.votes + x @ self.slopes + self.offset, (
            slopes + self.slopes
        ) * x
