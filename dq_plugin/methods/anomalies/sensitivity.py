"""Which features a network depends on, by the analysis of finite changes."""

from typing import NamedTuple

import numpy as np
from scipy.stats import t as student

from dq_plugin.methods.anomalies.frame import Array
from dq_plugin.methods.anomalies.network import Network

_GRID, _HALVINGS = 16, 36
_MOST_ROUNDS = 200


class Importance(NamedTuple):
    """A robust mean for each column, and its 95% confidence interval."""

    mean: Array
    lower: Array
    upper: Array


def factor_loads(network: Network, rows: Array) -> Array:
    """For consecutive rows `x` and `x + d`, the gradient at Lagrange's intermediate point.

    That is the `x + alpha * d`, with `alpha` in (0, 1), where `gradient @ d = f(x + d) - f(x)`.
    """
    starts, steps = rows[:-1], np.diff(rows, axis=0)
    # The linear part has the same gradient everywhere, so only the hidden layer's change places the point.
    change = np.diff(network.log_odds(rows)) - steps @ network.slopes
    sums, slopes = starts @ network.weights + network.biases, steps @ network.weights

    def gap(alpha: Array) -> Array:
        """How far the function is from its chord. It is 0 at both ends, and has slope 0 at the point."""
        layer = np.tanh(sums + alpha[:, None] * slopes)
        return np.asarray((layer - np.tanh(sums)) @ network.votes - alpha * change)

    def rise(alpha: Array) -> Array:
        return np.asarray(
            (1 - np.tanh(sums + alpha[:, None] * slopes) ** 2) * slopes @ network.votes - change
        )

    # As in Rolle's proof, climb to where the gap is widest. A search for a change of sign in the derivative
    # could step over a narrow peak; this keeps a point that is wider than both ends of its bracket.
    grid = np.arange(1, _GRID) / _GRID
    gaps = np.array([gap(np.full(len(change), alpha)) for alpha in grid])
    widest = abs(gaps).argmax(axis=0)
    alpha, side = grid[widest], np.sign(gaps[widest, np.arange(len(change))])
    reach = 1 / _GRID
    for _ in range(_HALVINGS):
        reach /= 2
        trial = alpha + reach * np.sign(side * rise(alpha))
        # Near the top, gaps differ by less than their rounding error, and the derivative decides alone.
        alpha = np.where(side * (gap(trial) - gap(alpha)) > -1e-12, trial, alpha)
    return network.gradient(starts + alpha[:, None] * steps)


def tukey_mean(values: Array) -> Importance:
    """Each column's Tukey biweight mean: from the median, reweighted until it settles."""
    n, mean = len(values), np.median(values, axis=0)
    reach = 5 * np.median(abs(values - mean), axis=0) + 0.0001
    for _ in range(_MOST_ROUNDS):
        near = (1 - ((values - mean) / reach) ** 2).clip(0)
        shift = (near**2 * (values - mean)).sum(axis=0) / (near**2).sum(axis=0)
        mean = mean + shift
        if (abs(shift) <= 1e-10 * reach).all():
            break
    # The biweight scale over the root of n. As near is 1 - u^2, 5 * near - 4 is 1 - 5 * u^2.
    error = np.sqrt((near**4 * (values - mean) ** 2).sum(axis=0)) / abs((near * (5 * near - 4)).sum(axis=0))
    margin = student.ppf(0.975, max(0.7 * (n - 1), 1)) * error
    return Importance(mean, mean - margin, mean + margin)


def importances(network: Network, rows: Array) -> Importance:
    """The robust mean of each feature's absolute loads."""
    return tukey_mean(abs(factor_loads(network, rows)))
