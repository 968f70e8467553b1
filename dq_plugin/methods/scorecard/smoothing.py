"""Fit a table of log odds whose cells are shrunk towards their neighbours, and towards 0.

The cells have a Gaussian prior, and the fit is the posterior mode.
A cell with few rows takes after those around it.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky
from scipy.special import expit

from dq_plugin.methods.scorecard.partition import Floats
from dq_plugin.methods.scorecard.trust import FEWEST_ROWS

_VARIANCES = (0.01, 0.1, 1.0)
"""Of a cell's log odds, from a faint effect to one as strong as a good feature's."""

_OCCAM = 1 / 3
"""The share of the marginal likelihood's price for complexity that is charged. At the full price, small
tables that add little would take the places. Cross-validation, not this price, keeps out noise."""

_LONGEST_STEP = 2.0
"""In log odds. Where the card is sure and wrong, Newton's full step would overshoot."""


class Promise(NamedTuple):
    """What a table is expected to gain in log likelihood, at the prior variance that suits it best."""

    gain: float
    variance: float


@dataclass(frozen=True)
class SmoothTable:
    """`cells` has each row's cell, and `prior` the covariance of the cells, which may be singular."""

    cells: NDArray[np.intp]
    prior: Floats

    def scaled(self, variance: float) -> Self:
        return replace(self, prior=self.prior * variance)

    def promise(self, pull: Floats, stiffness: Floats) -> Promise:
        """From the slope and curvature of each row's log likelihood, as if that were quadratic."""
        z, root = self._standardised(pull, stiffness)
        found = []
        for variance in _VARIANCES:
            factor = self._factor(root * variance**0.5)
            fit = z @ (z - cho_solve((factor, False), z, check_finite=False)) / 2
            found.append(Promise(fit - _OCCAM * np.log(factor.diagonal()).sum(), variance))
        return max(found)

    def fit(
        self, logit: Floats, bad: NDArray[np.bool_], weights: Floats, steps: int, start: Floats | None = None
    ) -> Floats:
        """What each cell adds to `logit`. As with a small bin, a cell of a few rows earns no credit."""
        values = np.zeros(len(self.prior)) if start is None else start
        least = np.where(self._sums(weights > 0) < FEWEST_ROWS, 0.0, -np.inf)
        for _ in range(steps):
            chance = expit(logit + values[self.cells])
            z, root = self._standardised(weights * (bad - chance), weights * chance * (1 - chance))
            solved = cho_solve((self._factor(root), False), z + root * values, check_finite=False)
            step = self.prior @ (root * solved) - values
            values = np.maximum(values + step / max(1.0, abs(step).max() / _LONGEST_STEP), least)
        return values

    def _sums(self, x: NDArray[np.generic]) -> Floats:
        return np.asarray(np.bincount(self.cells, x, len(self.prior)), np.float64)

    def _standardised(self, pull: Floats, stiffness: Floats) -> tuple[Floats, Floats]:
        """Each cell's residual in standard deviations, and that deviation."""
        root = np.sqrt(self._sums(stiffness) + 1e-6)
        return self._sums(pull) / root, root

    def _factor(self, root: Floats) -> Floats:
        factor: Floats = cholesky(np.eye(len(root)) + self.prior * np.outer(root, root), check_finite=False)
        return factor
