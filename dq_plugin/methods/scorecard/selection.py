"""Fit the regression on WOE values, dropping the features that do not earn their place."""

from collections.abc import Collection, Iterator, Sequence, Sized
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import chdtrc

from dq_plugin.db.errors import DataError
from dq_plugin.db.wording import listed
from dq_plugin.methods.scorecard.bins import Binning
from dq_plugin.methods.scorecard.partition import Floats, log_likelihood
from dq_plugin.methods.scorecard.regression import Batch, Estimate, fit_logistic
from dq_plugin.methods.scorecard.rows import WeightedRows
from dq_plugin.training.data import TARGET

WEAK_IV = 0.02
"""Custom calls a lower IV useless. Such a feature stays only if its effect is beyond doubt."""

_DECISIVE = 8.0
"""A term that moves the log odds so far all but separates the classes, which voids its Wald test.
It takes a likelihood ratio test.
"""

_TAILS = (0.01, 0.99)
"""The quantiles that a raw feature's values are held within for their mean."""

_KEPT_CELLS = 20_000_000


@dataclass(frozen=True)
class Term:
    """A feature's WOE, or its raw value as `(value - centre) / scale`."""

    binning: Binning
    is_raw: bool = False
    centre: float = 0.0
    scale: float = 1.0

    @property
    def spread(self) -> float:
        """The range of its values."""
        return float(
            np.ptp(self.binning.prebins.span or 0) / self.scale if self.is_raw else np.ptp(self.binning.woe)
        )

    def values(self, rows: pa.Table) -> Floats:
        positions = self.binning.positions(rows)
        if not (self.is_raw and (span := self.binning.prebins.span)):
            return self.binning.woe.take(positions)
        ordinary = np.clip(rows[self.binning.name].to_numpy(), *span)
        return np.where(positions == 0, (ordinary - self.centre) / self.scale, 0.0)


def screen(binnings: Sequence[Binning], keep: Collection[str], min_iv: float) -> dict[str, str]:
    """Why each feature that is useless even alone is so. Bins cannot tell that of a raw one."""
    reasons = {}
    for binning in binnings:
        if binning.name in keep or binning.prebins.span:
            continue
        if not binning.beats_chance(3 if binning.iv.sum() < WEAK_IV else 1):
            reasons[binning.name] = (
                "its risky values have fewer rows than min_bin_size"
                if binning.prebins.has_rare_risk()
                else "not significantly related to the target"
            )
        elif binning.iv.sum() < min_iv:
            reasons[binning.name] = f"IV below {min_iv:g}"
    return reasons


def select(
    rows: WeightedRows, binnings: Sequence[Binning], keep: Collection[str], max_p_value: float
) -> tuple[list[Term], Estimate, Floats]:
    """The terms that stay, their estimate on all the rows, with the intercept first, and their p-values."""
    terms = terms_of(rows, binnings)
    estimate = _fit(rows, terms)
    while True:
        p_values = estimate.p_values[1:]
        for i in np.flatnonzero(_are_decisive(terms, estimate) & (p_values > max_p_value)).tolist():
            gain = _loss_without(rows, terms, i) - estimate.loss
            p_values[i] = chdtrc(1, 2 * max(gain, 0.0))
        worst = _weakest(terms, estimate, p_values, keep, max_p_value)
        if not worst:
            return terms, estimate, p_values
        while worst:
            position, reason = worst
            name = terms.pop(position).binning.name
            if all(term.binning.name != name for term in terms):
                rows.data.left_out[name] = reason
            require_some(rows, terms)
            # Until the next fit, a decisive term gets the benefit of the doubt.
            estimate = estimate.without(position + 1)
            p_values = np.where(_are_decisive(terms, estimate), 0.0, estimate.p_values[1:])
            worst = _weakest(terms, estimate, p_values, keep, max_p_value)
        estimate = _fit(rows, terms, estimate.coefficients)


def require_some(rows: WeightedRows, features: Sized) -> None:
    """Stop if every feature was dropped."""
    if not len(features):
        reasons = (f'"{x.name}" ({rows.data.left_out[x.name]})' for x in rows.data.inputs)
        raise DataError(
            f"No feature is left for the scorecard. It dropped {listed(reasons, 5)}.\n"
            "Check the target, or give more rows or other columns. To use a feature anyway, name it in keep."
        )


def design(rows: WeightedRows, terms: Sequence[Term], table: pa.Table) -> Batch:
    matrix = np.ones((len(terms) + 1, len(table)))
    for line, term in zip(matrix[1:], terms, strict=True):
        line[:] = term.values(table)
    return matrix, table[TARGET].to_numpy(), rows.weights(table)


def fit_sample(terms: Sequence[Term], sample: Batch, start: Floats | None = None) -> Estimate:
    prior = _prior(terms)
    if start is None:
        start = np.r_[prior[0], np.zeros(len(terms))]
    return fit_logistic(lambda: [sample], start, prior, 1e-5)


def terms_of(rows: WeightedRows, binnings: Sequence[Binning]) -> list[Term]:
    """A raw feature has a WOE term too, if its missing or special values have a WOE of their own."""
    terms = []
    for binning in binnings:
        if binning.prebins.span:
            terms.append(_raw_term(rows, binning, binning.prebins.span))
        if not binning.prebins.span or binning.woe.any():
            terms.append(Term(binning))
    return terms


def _raw_term(rows: WeightedRows, binning: Binning, span: tuple[float, float]) -> Term:
    """Centred halfway between the goods' and the bads' means, where the risk is about average.

    A missing value with no WOE is scored as the centre. The median would often be the safest value.
    """
    ordinary = binning.positions(rows.sample) == 0
    if not ordinary.any():
        return Term(binning, True, span[0])
    values = np.clip(rows.sample[binning.name].to_numpy()[ordinary], *span)
    bad, weights = rows.sample[TARGET].to_numpy()[ordinary], rows.weights(rows.sample)[ordinary]
    tamed = np.clip(values, *np.quantile(values, _TAILS, method="nearest"))
    means = [np.average(tamed[side], weights=weights[side]) for side in (bad, ~bad) if side.any()]
    # By medians, or one wild value would shrink the rest to where the ridge holds their slope at 0.
    gaps = np.abs(np.r_[values, span] - np.median(values))
    return Term(binning, True, float(np.mean(means)), float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0)


def _fit(rows: WeightedRows, terms: Sequence[Term], start: Floats | None = None) -> Estimate:
    """The estimate on all the rows. By default it starts from that on the sample."""
    if start is None:
        start = fit_sample(terms, design(rows, terms, rows.sample)).coefficients
    if rows.data.n <= len(rows.sample):
        return fit_sample(terms, design(rows, terms, rows.sample), start)
    # Each pass reads the rows from memory if they are few enough, and else from DuckDB again.
    kept = list(_stream(rows, terms)) if rows.data.n * len(terms) <= _KEPT_CELLS else None
    return fit_logistic(lambda: kept or _stream(rows, terms), start, _prior(terms), 3e-3)


def _loss_without(rows: WeightedRows, terms: Sequence[Term], position: int) -> float:
    if others := [*terms[:position], *terms[position + 1 :]]:
        return _fit(rows, others).loss
    return -float(log_likelihood(*terms[0].binning.counts.sum(axis=0)))


def _are_decisive(terms: Sequence[Term], estimate: Estimate) -> NDArray[np.bool_]:
    return np.asarray(np.abs(estimate.coefficients[1:]) * [term.spread for term in terms] >= _DECISIVE)


def _prior(terms: Sequence[Term]) -> Floats:
    """Were the features independent, every WOE would have a coefficient of -1."""
    goods, bads = terms[0].binning.counts.sum(axis=0)
    slopes = (-1.0 if not term.is_raw and term.binning.woe.any() else 0.0 for term in terms)
    return np.array([np.log(bads / goods), *slopes])


def _stream(rows: WeightedRows, terms: Sequence[Term]) -> Iterator[Batch]:
    for batch in rows.batches(term.binning.prebins.column for term in terms):
        yield design(rows, terms, batch)


def _weakest(
    terms: Sequence[Term], estimate: Estimate, p_values: Floats, keep: Collection[str], max_p_value: float
) -> tuple[int, str] | None:
    """The position of the term that most deserves dropping, and why."""
    z = estimate.coefficients[1:] / estimate.errors[1:]
    z = np.where([term.is_raw for term in terms], -np.abs(z), z)
    for i in np.argsort(-z, kind="stable").tolist():
        if terms[i].binning.name in keep:
            continue
        if z[i] > 0:
            return i, "wrong sign beside the other features"
        if p_values[i] > max_p_value:
            return i, f"adds nothing to the other features (p > {max_p_value:g})"
    return None
