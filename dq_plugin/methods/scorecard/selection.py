"""Fit the regression on WOE values, dropping the features that do not earn their place."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dq_plugin.db.quoting import identifier
from dq_plugin.methods.scorecard.bins import Binning
from dq_plugin.methods.scorecard.partition import Floats
from dq_plugin.methods.scorecard.regression import Batch, Estimate, fit_logistic
from dq_plugin.methods.scorecard.rows import WeightedRows
from dq_plugin.training.data import TARGET, WEIGHT

WEAK_IV = 0.02
"""Custom calls a lower IV useless. Such a feature stays only if its effect is beyond doubt."""

_DECISIVE = 8.0
"""A term that moves the log odds so far all but separates the classes, which voids its Wald test."""

_BATCH_CELLS, _KEPT_CELLS = 1_000_000, 20_000_000


@dataclass(frozen=True)
class Term:
    """A feature's WOE, or its raw value as `(value - centre) / scale`."""

    binning: Binning
    is_raw: bool = False
    centre: float = 0.0
    scale: float = 1.0

    def values(self, rows: pa.Table) -> Floats:
        positions = self.binning.positions(rows)
        if not (self.is_raw and (span := self.binning.cells.span)):
            return self.binning.woe.take(positions)
        ordinary = np.clip(rows[self.binning.name].to_numpy(), *span)
        return np.where(positions == 0, (ordinary - self.centre) / self.scale, 0.0)


def screen(binnings: Sequence[Binning], keep: Collection[str], min_iv: float) -> dict[str, str]:
    """Why each feature that is useless even alone is so. The best one stays, so that there is a model."""
    reasons = {}
    for binning in binnings:
        if binning.name in keep:
            continue
        if not binning.beats_chance(3 if binning.iv.sum() < WEAK_IV else 1):
            reasons[binning.name] = "its bins tell bad from good no better than chance"
        elif binning.iv.sum() < min_iv:
            reasons[binning.name] = f"IV below {min_iv:g}"
    if len(reasons) == len(binnings):
        del reasons[max(binnings, key=lambda binning: binning.iv.sum()).name]
    return reasons


def select(
    rows: WeightedRows, binnings: Sequence[Binning], keep: Collection[str], max_p_value: float
) -> tuple[list[Term], Estimate]:
    """The terms that stay, and their estimate on all the rows, with the intercept first."""
    terms = terms_of(rows, binnings)
    estimate = fit_sample(terms, design(rows, terms, rows.sample))
    while True:
        if rows.data.n > len(rows.sample):
            estimate = fit_logistic(_passes(rows, terms), estimate.coefficients, _prior(terms), 3e-3)
        else:
            estimate = fit_sample(terms, design(rows, terms, rows.sample), estimate.coefficients)
        fitted = len(terms)
        while len(terms) > 1 and (worst := _weakest(terms, estimate, keep, max_p_value)):
            position, reason = worst
            rows.data.left_out[terms.pop(position).binning.name] = reason
            estimate = estimate.without(position + 1)
        if len(terms) == fitted:
            return terms, estimate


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
    """A raw feature has a WOE term too if it has missing or special values, which its slope cannot score."""
    terms = []
    for binning in binnings:
        if span := binning.cells.span:
            ordinary = rows.sample[binning.name].to_numpy()[binning.positions(rows.sample) == 0]
            # By medians, or one wild value would shrink the rest to where the ridge holds their slope at 0.
            values = np.r_[np.clip(ordinary, *span), span]
            centre = float(np.median(values))
            gaps = np.abs(values - centre)
            terms.append(Term(binning, True, centre, float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0))
        if not span or binning.cells.apart.any():
            terms.append(Term(binning))
    return terms


def _prior(terms: Sequence[Term]) -> Floats:
    """Were the features independent, every WOE would have a coefficient of -1."""
    goods, bads = terms[0].binning.counts.sum(axis=0)
    slopes = (-1.0 if not term.is_raw and term.binning.woe.any() else 0.0 for term in terms)
    return np.array([np.log(bads / goods), *slopes])


def _passes(rows: WeightedRows, terms: Sequence[Term]) -> Callable[[], Iterable[Batch]]:
    """A way to go over all the rows again and again: from memory if they are few enough, else from DuckDB."""
    if rows.data.n * len(terms) <= _KEPT_CELLS:
        return list(_stream(rows, terms)).copy
    return lambda: _stream(rows, terms)


def _stream(rows: WeightedRows, terms: Sequence[Term]) -> Iterator[Batch]:
    data = rows.data
    inputs = dict.fromkeys(term.binning.cells.column for term in terms)
    columns = [f"{data.fed(column)} AS {identifier(column.name)}" for column in inputs]
    columns += [TARGET, *[WEIGHT] * data.has_weight]
    size = max(20_000, _BATCH_CELLS // len(columns))
    for batch in data.con.sql(f"SELECT {', '.join(columns)} FROM {data.rows}").to_arrow_reader(size):
        yield design(rows, terms, pa.table(batch))


def _weakest(
    terms: Sequence[Term], estimate: Estimate, keep: Collection[str], max_p_value: float
) -> tuple[int, str] | None:
    """The position of the term that most deserves dropping, and why."""
    coefficients, p_values = estimate.coefficients[1:], estimate.p_values[1:]
    for i in np.argsort(-coefficients / estimate.errors[1:], kind="stable").tolist():
        binning = terms[i].binning
        if binning.name in keep:
            continue
        if coefficients[i] > 0:
            return i, "wrong sign beside the other features"
        if p_values[i] > max_p_value and -coefficients[i] * np.ptp(binning.woe) < _DECISIVE:
            return i, f"adds nothing to the other features (p > {max_p_value:g})"
    return None
