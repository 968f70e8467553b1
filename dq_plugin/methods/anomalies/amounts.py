"""What each number should be, given the row's categories, and how far from that it is."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dq_plugin.db.quoting import literal
from dq_plugin.db.sqlfiles import query
from dq_plugin.graph import Value
from dq_plugin.methods.anomalies.frame import LARGEST, Array, Category, Frame, known, signed_log

MAX_CONTEXTS = 12
_MAX_CONSTANTS = 400_000
_LEAST_EXPLAINED = 0.005
_SWEEPS = 3
_FEW_ROWS, _FEW_LEVELS = 3, 10
_RELATED = 0.5
_REACH, _BULK = 2, 0.9
"""A value is near its category's median within twice the distance that holds for nine values in ten."""
_SPREAD_PRIOR_ROWS = 40
ROUNDING = 1 / 3
"""About the deviation of rounding, in steps. A count is never known more exactly, even if it is mostly 0."""
_MOST_TYPICAL = 3
"""So many categories are tried for a number's typical value, where the better ones are NULL or rare."""
_NEARLY_ALL = 0.95


@dataclass
class Context:
    """A category that tells about the numbers. Each table has a row per rank and a column per number.

    Attributes:
        explained: The share of each number's variance that it explains alone.
        ranks: The rank of each sampled row. Those that the tables leave out share the last row.
        shift: What it adds to the logarithm of each number.
        doubt: The variance of that estimate, which is large for a value that few rows hold.
        width: The logarithm of the factor by which it widens each number's spread.
    """

    category: Category
    explained: Array
    ranks: Array
    shift: Array
    doubt: Array
    width: Array


class Amounts:
    """An additive model of the logarithms of a frame's numbers.

    A category's level is the mean of the values near its median. Errors barely move that, and unlike the
    median itself it keeps the ratios between numbers, as of paid to billed, in a category of few rows.

    Attributes:
        zero_is_absent: For each number, whether 0 is a case of its own, such as a claim that was not paid.
        logs: The numbers on a signed log scale, less their medians. An absent one is NaN.
        steps: For whole numbers, the distance on that scale from the median to the next one. Otherwise 0.
        least_z: The least deviation that `z` can be credited with, given those steps.
        contexts: The categories that the model uses, most telling first.
        shifts: What each context adds.
        expected: Their sum.
        spread: The standard deviation about that, for this row's categories.
        z: The distance from `expected`, in units of `spread`.
    """

    def __init__(self, frame: Frame) -> None:
        g = frame.g
        self._frame = frame
        self.zero_is_absent, self._unit = map(np.array, zip(*map(_log_scale, frame.values.T), strict=True))
        logs = signed_log(g.clip(frame.x, -LARGEST, LARGEST) / self._unit)
        if self.zero_is_absent.any():
            logs = g.where(g.equal(frame.x, np.where(self.zero_is_absent, 0, np.nan)), np.nan, logs)
        rows = frame.run(logs)
        self._centre = np.array([np.median(known(column)) for column in rows.T])
        self.logs, rows = logs - self._centre, rows - self._centre
        is_whole = [np.array_equal(x, np.rint(x), equal_nan=True) for x in frame.values.T]
        self.steps = np.log1p(1 / (self._unit * np.exp(abs(self._centre)))) * is_whole

        self.contexts = _choose_contexts(frame, rows)
        self._medians = [self._learn_medians(number, column) for number, column in enumerate(rows.T)]
        for context in self.contexts:
            _fill_shifts(context)
        residuals = _polish(self.contexts, rows)
        noise, self.least_z = self.spreads(residuals)
        doubts = sum(context.doubt[context.ranks] for context in self.contexts)
        _fit_widths(self.contexts, residuals / np.sqrt(noise**2 + doubts))

        self.shifts = self._taken(context.shift for context in self.contexts)
        self.expected = self._total(self.shifts)
        self.spread = g.sqrt(self._total(self._taken(context.doubt for context in self.contexts)) + noise**2)
        self.z = (self.logs - self.expected) / self.spread

    def spreads(self, residuals: Array) -> tuple[Array, Array]:
        """Each number's deviation, and the share of it that rounding alone would give."""
        deviations = np.maximum(spreads(residuals), ROUNDING * self.steps)
        return deviations, ROUNDING * self.steps / deviations

    def _taken(self, tables: Iterable[Array]) -> list[Value]:
        """A row's entry in a table of each context."""
        return [x.category.take(table.round(5)) for x, table in zip(self.contexts, tables, strict=True)]

    def _total(self, terms: list[Value]) -> Value:
        return self._frame.g.total(terms) if terms else self._frame.constant(np.zeros(self.logs.width))

    def local_z(self) -> Value:
        """`z`, allowing for categories within which a number varies more or less than elsewhere."""
        widths = self._taken(context.width for context in self.contexts)
        return self.z / self._frame.g.exp(self._total(widths))

    def amount(self, logs: Value) -> Value:
        """Values on the scale of `logs`, in the columns' own units."""
        g, logs = logs.graph, logs + self._centre
        size = (g.exp(g.minimum(abs(logs), np.log(LARGEST))) - 1) * self._unit
        return g.where(logs < 0, -size, size)

    def typical(self) -> tuple[Value, Value]:
        """Each number's median for the most telling category that the row has, and that input's position.

        Where all are NULL, or too few rows hold their values, it is the overall median and -1.
        """
        frame, g = self._frame, self._frame.g
        medians, owners = [], []
        for overall, tables in zip(frame.medians, self._medians, strict=True):
            median, owner = frame.constant(overall), frame.constant(-1)
            for category, table in reversed(tables):
                found = category.take(table)
                median, owner = g.fill(found, median), g.where(g.is_missing(found), owner, category.owner)
            medians.append(median)
            owners.append(owner)
        return g.concat(medians), g.concat(owners)

    def _learn_medians(self, number: int, logs: Array) -> list[tuple[Category, Array]]:
        """A number's medians by its best contexts. The best one's shifts start from them."""
        telling = [each for each in self.contexts if each.explained[number] >= _LEAST_EXPLAINED]
        found, served = list[tuple[Category, Array]](), np.zeros(len(logs), dtype=bool)
        for context in sorted(telling, key=lambda each: -each.explained[number])[:_MOST_TYPICAL]:
            medians, means, counts = self._by_level(number, context)
            if not found:
                shifts = means - self._centre[number]
                context.shift[:, number], context.doubt[:, number] = _shrunk(
                    shifts, counts, context.ranks, logs
                )
            medians[0] = np.nan
            served |= ~np.isnan(medians[context.ranks])
            usual = medians == self._frame.medians[number]
            if counts[usual].sum() >= _NEARLY_ALL * counts[~np.isnan(medians)].sum():
                # The number is the same for nearly every value, so naming one of those would mislead.
                medians[usual] = np.nan
            found.append((context.category, medians))
            if served.mean() >= _NEARLY_ALL:
                break
        return found

    def _by_level(self, number: int, context: Context) -> Array:
        """For each rank: the median, and the near values' mean and count. A sample would miss rare codes."""
        data, category = self._frame.data, context.category
        found = data.con.sql(
            query(
                "anomalies/medians",
                category=category.sql,
                number=data.fed(self._frame.inputs[self._frame.numbers[number]]),
                rows=data.rows,
                unit=literal(self._unit[number]),
                largest=literal(LARGEST),
                reach=_REACH,
                bulk=_BULK,
                few_rows=_FEW_ROWS,
                with_zeros=not self.zero_is_absent[number],
            )
        ).to_arrow_table()
        medians, _, counts = table = np.zeros((3, len(context.shift)))
        medians[:] = np.nan
        ranks = category.ranks(found["level"]).clip(max=len(counts) - 1)
        table[:, ranks] = [found[name].to_numpy() for name in ("median", "mean", "n")]
        medians[-1], counts[-1] = np.nan, 0
        return table


def spreads(residuals: Array) -> Array:
    """Each column's standard deviation by quantiles. The outer ones speak where most residuals are 0."""
    quantiles = np.array([np.quantile(abs(known(column)), [0.68, 0.95, 0.99]) for column in residuals.T])
    return np.asarray((quantiles / [1, 2.5, 5]).max(axis=1).clip(1e-3))


def _log_scale(values: Array) -> tuple[bool, float]:
    """Whether 0 is a case of its own, and the size below which the scale is linear."""
    values = known(values)
    sizes = abs(values[values != 0])
    if not len(sizes):
        return False, 1.0
    many_zeros, negatives = len(sizes) < 0.99 * len(values), np.mean(values < 0)
    zero_is_absent = many_zeros and len(np.unique(sizes)) > 50
    if negatives > 0.1:
        unit = np.quantile(sizes, 0.9)
    elif negatives > 0.01 or (many_zeros and not zero_is_absent):
        unit = np.quantile(sizes, 0.05)
    else:
        unit = np.quantile(sizes, 0.05) / 100
    return zero_is_absent, max(float(unit), 1 / LARGEST)


def _choose_contexts(frame: Frame, logs: Array) -> list[Context]:
    """The categories that explain most, with empty tables. Wide tables get fewer, and fewer ranks."""
    numbers = logs.shape[1]
    bounded = pd.DataFrame(logs.clip(-4 * spreads(logs), 4 * spreads(logs)))
    shares = [(category, _explained(bounded, category.sampled)) for category in frame.categories]
    shares = sorted((each for each in shares if each[1].max() >= _LEAST_EXPLAINED), key=lambda x: -x[1].sum())
    shares = shares[: np.clip(100_000 // numbers**2, 1, MAX_CONTEXTS)]
    contexts: dict[Category, Context] = {}
    room = _MAX_CONSTANTS // (3 * numbers)
    for category, explained in sorted(shares, key=lambda each: len(each[0].counts)):
        size = min(1 + np.count_nonzero(category.counts[1:] > 1), room // (len(shares) - len(contexts)))
        room -= size
        tables = np.zeros((3, size + 1, numbers))
        contexts[category] = Context(category, explained, category.sampled.clip(max=size), *tables)
    return [contexts[category] for category, _ in shares]


def _explained(values: pd.DataFrame, groups: Array) -> Array:
    """The share of each column's variance that lies between groups, less what chance would put there."""
    grouped = values.groupby(groups)
    freedom = (grouped.count() - 1).clip(lower=0)
    within = (grouped.var() * freedom).sum() / freedom.sum()
    chance = 3 * np.sqrt(2 * len(freedom) / len(values) / freedom.sum())
    return np.asarray((1 - within / values.var() - chance).fillna(0).clip(lower=0))


def _fill_shifts(context: Context) -> None:
    """Where a value's few rows give the level of one number only, let a related number follow it.

    Left at 0, it would put every row of that value out of proportion.
    """
    shift, doubt = context.shift.copy(), context.doubt.copy()
    learned = shift != 0
    squares = np.square(shift).T @ learned
    slopes = shift.T @ shift / squares.T.clip(1 / LARGEST)
    fit = slopes * slopes.T * (learned.T.astype(float) @ learned >= _FEW_LEVELS)
    np.fill_diagonal(fit, 0)
    for number, partner in enumerate(fit.argmax(axis=1)):
        share, slope = fit[number, partner], slopes[number, partner]
        if share > _RELATED:
            gaps = ~learned[:, number] & learned[:, partner]
            context.shift[gaps, number] = slope * shift[gaps, partner]
            context.doubt[gaps, number] = (
                max(1 - share, 0) * doubt[gaps, number] + slope**2 * doubt[gaps, partner]
            )


def _polish(contexts: list[Context], logs: Array) -> Array:
    """Fit each context in turn to what the others leave, as in median polish. Returns the residuals."""
    residuals = logs - sum(context.shift[context.ranks] for context in contexts)
    shifts = [np.zeros_like(context.shift) for context in contexts]
    doubts = [np.zeros_like(context.shift) for context in contexts]
    for _ in range(_SWEEPS):
        for context, shift, doubt in zip(contexts, shifts, doubts, strict=True):
            residuals += shift[context.ranks]
            means, counts = _near_means(pd.DataFrame(residuals), context.ranks, len(shift) - 1)
            for j, column in enumerate(residuals.T):
                shift[:, j], doubt[:, j] = _shrunk(means[:, j], counts[:, j], context.ranks, column)
            residuals -= shift[context.ranks]
    for context, shift, doubt in zip(contexts, shifts, doubts, strict=True):
        context.shift += shift
        context.doubt += doubt
    return residuals


def _near_means(values: pd.DataFrame, ranks: Array, own: int) -> tuple[Array, Array]:
    """For each of the `own` ranks, the mean of the values near their median, and their count. Then zeros.

    A rank with no such value has a count of 0: halfway between a wild row and an honest one is no level.
    """
    grouped = values.groupby(ranks)
    medians, counts = grouped.median(), grouped.count()
    offsets = values - medians.loc[ranks].to_numpy()
    reach = _REACH * abs(offsets[counts.loc[ranks].to_numpy() >= _FEW_ROWS]).quantile(_BULK)
    # Two rows are twice as far from each other as from their median.
    distances = abs(offsets) * np.where(counts.loc[ranks] == 2, 2, 1)
    near = offsets.where(distances <= reach).groupby(ranks).mean()
    means, counts = medians + near.fillna(0), counts.where(near.notna(), 0)
    means, counts = (each[each.index < own].reindex(range(own + 1)).fillna(0) for each in (means, counts))
    return means.to_numpy(), counts.to_numpy()


def _shrunk(means: Array, counts: Array, ranks: Array, values: Array) -> tuple[Array, Array]:
    """Means drawn toward 0 as far as their few rows warrant (empirical Bayes), and their variances.

    A value of a single row gets 0, or that row would always look as expected.
    """
    firm = counts >= _FEW_ROWS
    if not firm.any():
        return np.zeros_like(means), np.zeros_like(means)
    (noise,) = spreads((values - means[ranks])[firm[ranks], None])
    error = noise**2 / np.maximum(counts, 1)
    between = max(np.mean(means[firm] ** 2 - error[firm]), 0)
    trust = between / (between + error) * (counts > 1)
    return means * trust, between * (1 - trust)


def _fit_widths(contexts: list[Context], z: Array) -> None:
    for context in contexts:
        sizes = pd.DataFrame(abs(z).clip(0.05, 4))
        grouped = (sizes / sizes.mean()).groupby(context.ranks)
        widths = np.log((grouped.sum() + _SPREAD_PRIOR_ROWS) / (grouped.count() + _SPREAD_PRIOR_ROWS))
        context.width[widths.index] = widths.round(2)
        z = z / np.exp(context.width[context.ranks])
