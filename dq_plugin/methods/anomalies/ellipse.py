"""How far numbers lie from the bulk of the rows, allowing for the way that they vary together."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from dq_plugin.graph import Value
from dq_plugin.methods.anomalies.frame import Array

FREEDOM = 4
"""The degrees of freedom of Student's t, whose heavy tails suit measurements better than the normal's."""

_REFITS = 3


@dataclass(frozen=True)
class Ellipse:
    """A centre and covariance. `gappy` says whether the rows that it came from had missing values."""

    centre: Array
    covariance: Array
    gappy: bool

    @classmethod
    def fit(cls, rows: Array, share: float, ridge: float, least: ArrayLike = 0) -> Self:
        """Fit to the `share` of the rows that lie closest.

        `ridge` is the least variance in any direction, and `least` the least deviation of each number.
        """
        present = ~np.isnan(rows)
        close = np.ones(len(rows), dtype=bool)
        for _ in range(1 + _REFITS * (share < 1)):
            centre = np.nansum(rows[close], axis=0) / np.maximum(present[close].sum(axis=0), 1)
            offsets = np.nan_to_num(rows - centre)
            covariance = _pairwise_covariance(offsets[close], present[close])
            np.fill_diagonal(covariance, np.maximum(np.diag(covariance), np.square(least)))
            variances, axes = np.linalg.eigh(covariance)
            variances = variances.clip(0) + max(ridge, 1e-12 * variances.max())
            distances = np.square(offsets @ axes) @ (1 / variances)
            close = distances <= np.quantile(distances, share)
        return cls(centre, axes * variances @ axes.T, not present.all())

    def misfit(self, x: Value) -> "Misfit":
        g, precision = x.graph, np.linalg.inv(self.covariance)
        diagonal, missing = np.diag(precision), g.is_missing(x)
        offsets = g.where(missing, 0, x - self.centre)
        pull = offsets @ precision
        distance = g.sum(pull * offsets)
        if self.gappy:
            # A missing number takes its likeliest value. That is exact for one, but can overshoot for more.
            guessed = g.where(missing, pull / -diagonal, offsets)
            guessed_pull = guessed @ precision
            guessed_distance = g.sum(guessed_pull * guessed)
            pull = g.where(guessed_distance < distance, guessed_pull, pull)
            distance = g.minimum(guessed_distance, distance)
        residuals = g.where(missing, 0, pull / np.sqrt(diagonal))
        gaps = g.cast(missing)
        log_volume = gaps @ (np.log(diagonal) / 2) + np.linalg.slogdet(self.covariance)[1] / 2
        return Misfit(g.maximum(distance, 0), residuals, x.width - g.sum(gaps), log_volume)


@dataclass(frozen=True)
class Misfit:
    """A row against an ellipse, in the numbers that the row has.

    Attributes:
        distance: The squared Mahalanobis distance.
        residuals: Each number's distance from what the others predict, in standard deviations.
        dimensions: How many numbers the row has.
        log_volume: Half the log determinant of their covariance.
    """

    distance: Value
    residuals: Value
    dimensions: Value
    log_volume: Value

    def normal_surprise(self) -> Value:
        """Minus the log density of the normal distribution."""
        return (self.distance + self.dimensions * math.log(2 * math.pi)) / 2 + self.log_volume

    def student_surprise(self) -> Value:
        """Minus the log density of Student's t."""
        g, k = self.distance.graph, np.arange(self.residuals.width + 1)
        constants = k / 2 * np.log(FREEDOM * np.pi) + gammaln(FREEDOM / 2) - gammaln((FREEDOM + k) / 2)
        tail = (self.dimensions + FREEDOM) / 2 * g.log(self.distance / FREEDOM + 1)
        return tail + self.log_volume + g.take(constants, self.dimensions)

    def student_effects(self) -> Value:
        """How much of that surprise would go if each number took its likeliest value."""
        g, whole = self.distance.graph, self.distance + FREEDOM
        # The floor keeps rounding error out of the difference between two huge numbers.
        left = g.maximum(1 - self.residuals * self.residuals / whole, 1e-5)
        return (self.dimensions + FREEDOM) / -2 * g.log(left)


def _pairwise_covariance(offsets: Array, present: Array) -> Array:
    """Each correlation comes from the rows that have both numbers. A missing one's offset is 0."""
    squares = np.square(offsets).T @ present
    correlation = offsets.T @ offsets / np.sqrt(squares * squares.T).clip(1e-300)
    deviations = np.sqrt(np.diag(squares) / np.maximum(present.sum(axis=0), 1))
    return np.asarray(correlation * np.outer(deviations, deviations))
