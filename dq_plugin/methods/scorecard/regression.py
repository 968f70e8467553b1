"""Logistic regression by Newton's method, on rows that pass by in batches."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from dq_plugin.db.errors import ModelError
from dq_plugin.methods.scorecard.partition import Floats

Batch = tuple[Floats, NDArray[np.bool_], Floats]
"""The terms with a row for each, the outcomes and the weights."""

RIDGE = 1e-4
"""Too weak to move an estimate that exists. It keeps finite one that would not be, as under separation."""

_MOST_PASSES = 200


@dataclass(frozen=True)
class Estimate:
    """`loss` is minus the log likelihood."""

    coefficients: Floats
    covariance: Floats
    loss: float

    @property
    def errors(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    @property
    def p_values(self) -> Floats:
        """Wald's, two-sided."""
        result: Floats = 2 * ndtr(-np.abs(self.coefficients / self.errors))
        return result

    def without(self, term: int) -> "Estimate":
        """What a refit with this coefficient at 0 would give, were the likelihood exactly quadratic."""
        pull = self.covariance[term] / self.covariance[term, term]
        rest = np.arange(len(pull)) != term
        covariance = self.covariance - np.outer(pull, self.covariance[term])
        coefficients = self.coefficients - pull * self.coefficients[term]
        loss = self.loss + self.coefficients[term] ** 2 / self.covariance[term, term] / 2
        return Estimate(coefficients[rest], covariance[rest][:, rest], loss)


def fit_logistic(
    batches: Callable[[], Iterable[Batch]], start: Floats, prior: Floats, tolerance: float
) -> Estimate:
    """The coefficients of greatest likelihood. The ridge pulls towards `prior`.

    The last step moves a typical row's log odds by less than `tolerance`, and leaves about its square.
    """
    accepted, step, lowest = start, np.zeros(len(start)), np.inf
    for _ in range(_MOST_PASSES):
        trial = accepted + step
        loss = RIDGE * ((trial - prior) ** 2).sum() / 2
        slope, curvature = RIDGE * (prior - trial), RIDGE * np.eye(len(trial))
        for terms, bad, weights in batches():
            logit = trial @ terms
            odds = np.exp(-np.abs(logit))
            chance = np.where(logit > 0, 1.0, odds) / (1 + odds)
            loss += weights @ (np.maximum(logit, 0) - logit * bad + np.log1p(odds))
            slope += terms @ (weights * (bad - chance))
            scaled = terms * (np.sqrt(weights * odds) / (1 + odds))
            curvature += scaled @ scaled.T
        if loss > lowest * (1 + 1e-9):
            step /= 4
            continue
        accepted, lowest = trial, loss
        # Rounding can swallow the ridge beside huge weights, and leave twin terms singular.
        covariance = np.linalg.inv(curvature + 1e-12 * np.diag(np.diag(curvature))).astype(np.float64)
        step = covariance @ slope
        if step @ slope < tolerance**2 * curvature[0, 0]:
            return Estimate(accepted + step, covariance, loss - step @ slope / 2)
        # Far from the optimum the curvature is next to nothing, and a full step would overshoot wildly.
        step /= max(1.0, np.abs(step).max() / 4)
    raise ModelError("The scorecard's regression does not settle. Look for extreme values in raw features.")


def variance_inflation(batch: Batch) -> Floats:
    """The VIF of each term after the first, which is the intercept. A constant term has 1."""
    terms, _, weights = batch
    centred = (terms[1:] - (terms[1:] @ weights / weights.sum())[:, None]) * np.sqrt(weights)
    products = centred @ centred.T
    spread = np.sqrt(np.diag(products)) + 1e-9
    correlation = products / np.outer(spread, spread)
    np.fill_diagonal(correlation, 1 + 1e-12)
    return np.diag(np.linalg.inv(correlation))
