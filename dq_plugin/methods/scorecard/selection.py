"""Fit the regression on WOE values, dropping the features that do not earn their place."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dq_plugin.methods.scorecard.bins import Binning, Rows
from dq_plugin.methods.scorecard.partition import Floats, log_likelihood
from dq_plugin.methods.scorecard.regression import Batch, Estimate, fit_logistic
from dq_plugin.quoting import identifier
from dq_plugin.training import TARGET, WEIGHT

LEAST_EVIDENCE = 2.0
"""The log likelihood that a feature's bins must gain, beyond 1 for each. Bins fitted to noise gain some."""

_DECISIVE = 8.0
"""A term that moves the log odds so far all but separates the classes, which voids its Wald test."""

_BATCH_CELLS = 1_000_000


@dataclass(frozen=True)
class Term:
    """A feature's WOE, or its raw value as `(value - centre) / scale`."""

    binning: Binning
    is_raw: bool = False
    centre: float = 0.0
    scale: float = 1.0

    def values(self, rows: pa.Table) -> Floats:
        column = rows[self.binning.column.name]
        positions = self.binning.positions(column)
        if not (self.is_raw and self.binning.span):
            return self.binning.woe.take(positions)
        ordinary = np.clip(column.to_numpy(), *self.binning.span)
        return np.where(positions == 0, (ordinary - self.centre) / self.scale, 0.0)


def screen(binnings: Sequence[Binning], keep: Collection[str], min_iv: float) -> dict[str, str]:
    """Why each feature that is useless even alone is so. The best one stays, so that there is a model."""
    reasons = {}
    for binning in binnings:
        goods, bads = binning.counts[binning.counts.sum(axis=1) > 0].T
        gain = log_likelihood(goods, bads).sum() - log_likelihood(goods.sum(), bads.sum())
        if binning.column.name in keep:
            continue
        if len(goods) == 1 or gain < LEAST_EVIDENCE + (len(goods) - 1) * PER_BIN:
            reasons[binning.column.name] = "its bins tell bad from good no better than chance"
        elif binning.iv.sum() < min_iv:
            reasons[binning.column.name] = f"IV below {min_iv:g}"
    if len(reasons) == len(binnings):
        del reasons[max(binnings, key=lambda binning: binning.iv.sum()).column.name]
    return reasons


PER_BIN = 0.5


def select(
    rows: Rows, binnings: Sequence[Binning], keep: Collection[str], max_p_value: float
) -> tuple[list[Term], Estimate]:
    """The terms that stay, and their estimate on all the rows, with the intercept first."""
    terms = [term for binning in binnings for term in _terms(rows, binning)]
    goods, bads = binnings[0].counts.sum(axis=0)
    base_rate = np.log(bads / goods)

    def fit(batches: Callable[[], Iterable[Batch]], start: Floats) -> Estimate:
        # Were the features independent, every WOE would have a coefficient of -1.
        return fit_logistic(batches, start, np.array([base_rate, *(term.is_raw - 1.0 for term in terms)]))

    sample = design(rows, terms, rows.sample)
    estimate = fit(lambda: [sample], np.r_[base_rate, np.zeros(len(terms))])
    while True:
        if rows.data.n > len(rows.sample):
            estimate = fit(lambda: _stream(rows, terms), estimate.coefficients)
        else:
            sample = design(rows, terms, rows.sample)
            estimate = fit(lambda: [sample], estimate.coefficients)
        fitted = len(terms)
        while len(terms) > 1 and (worst := _weakest(terms, estimate, keep, max_p_value)):
            position, reason = worst
            rows.data.left_out[terms.pop(position).binning.column.name] = reason
            estimate = estimate.without(position + 1)
        if len(terms) == fitted:
            return terms, estimate


def design(rows: Rows, terms: Sequence[Term], table: pa.Table) -> Batch:
    matrix = np.ones((len(terms) + 1, len(table)))
    for line, term in zip(matrix[1:], terms, strict=True):
        line[:] = term.values(table)
    return matrix, table[TARGET].to_numpy(), rows.weights(table)


def _terms(rows: Rows, binning: Binning) -> Iterator[Term]:
    """A raw feature has a WOE term too if it has missing or special values, which its slope cannot score."""
    if binning.span:
        low, high = binning.span
        values = rows.sample[binning.column.name]
        ordinary = np.clip(values.to_numpy()[binning.positions(values) == 0], low, high)
        centre = float(ordinary.mean()) if len(ordinary) else low
        yield Term(binning, True, centre, float(np.abs(np.r_[ordinary - centre, high - low]).mean()) or 1.0)
    if not binning.span or binning.counts[1:].any():
        yield Term(binning)


def _stream(rows: Rows, terms: Sequence[Term]) -> Iterator[Batch]:
    data = rows.data
    inputs = dict.fromkeys(term.binning.column for term in terms)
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
        if binning.column.name in keep:
            continue
        if coefficients[i] > 0:
            return i, "wrong sign beside the other features"
        if p_values[i] > max_p_value and -coefficients[i] * np.ptp(binning.woe) < _DECISIVE:
            return i, f"adds nothing to the other features (p > {max_p_value:g})"
    return None
