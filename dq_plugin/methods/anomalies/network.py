"""A neural classifier with one smooth hidden layer."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from dq_plugin.graph import Value
from dq_plugin.methods.anomalies.frame import Array

_STEPS = 200
_PATH_POINTS = 4


@dataclass(frozen=True)
class Network:
    """`tanh(x @ weights + biases) @ votes + offset`, as log odds."""

    weights: Array
    biases: Array
    votes: Array
    offset: float

    @classmethod
    def fit(cls, x: Array, y: Array, hidden: int, *, lasso: float, ridge: float, seed: int) -> Network:
        """Minimise the log loss by L-BFGS, with a group lasso that draws useless features' weights to 0.

        `lasso` is in standard deviations of the pull that a feature of pure noise has.
        """
        width = x.shape[1]
        lasso *= np.sqrt(len(y) * y.var())

        def unpack(flat: Array) -> Network:
            weights, biases, votes, offset = np.split(flat, np.cumsum([width * hidden, hidden, hidden]))
            return cls(weights.reshape(width, hidden), biases, votes, float(offset[0]))

        def loss(flat: Array) -> tuple[float, Array]:
            net = unpack(flat)
            layer = net._layer(x)
            odds = layer @ net.votes + net.offset
            error = expit(odds) - y
            back = np.outer(error, net.votes) * (1 - layer**2)
            norms = np.sqrt(np.square(net.weights).sum(axis=1, keepdims=True) + 1e-4)
            penalty = lasso * norms.sum() + ridge / 2 * (np.square(norms).sum() + net.votes @ net.votes)
            gradient = [
                (x.T @ back + net.weights * (lasso / norms + ridge)).ravel(),
                back.sum(axis=0),
                layer.T @ error + ridge * net.votes,
                [error.sum()],
            ]
            return np.logaddexp(0, odds).sum() - y @ odds + penalty, np.concatenate(gradient)

        scales = np.repeat([0.5 / np.sqrt(width), 0.5, 1 / np.sqrt(hidden)], [width * hidden, hidden, hidden])
        start = np.append(np.random.default_rng(seed).normal(0, scales), logit(y.mean()))
        return unpack(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS}).x)

    def _layer(self, x: Array) -> Array:
        return np.asarray(np.tanh(x @ self.weights + self.biases))

    def log_odds(self, x: Array) -> Array:
        return np.asarray(self._layer(x) @ self.votes + self.offset)

    def gradient(self, x: Array) -> Array:
        """The derivative of each row's log odds by each feature."""
        return np.asarray((1 - self._layer(x) ** 2) * self.votes @ self.weights.T)

    def written(self, x: Value) -> tuple[Value, Value]:
        """In a graph: the log odds, and each feature's part in their rise from those at 0.

        The parts are integrated gradients, so they add up to about that rise.
        """
        g, sums = x.graph, x @ self.weights
        layers = g.concat(
            [g.tanh(sums * (i + 0.5) / _PATH_POINTS + self.biases) for i in range(_PATH_POINTS)]
        )
        average = np.tile(np.diag(self.votes), (_PATH_POINTS, 1)) / _PATH_POINTS
        slopes = (1 - layers * layers) @ average @ self.weights.T
        return g.tanh(sums + self.biases) @ self.votes + self.offset, slopes * x
