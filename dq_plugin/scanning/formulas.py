"""Find the amounts that are the sum or the product of others, within rounding.

A least-squares fit on the well-behaved rows proposes the terms, and a product is a sum of logarithms.
The formula is then tried on every sampled row.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from dq_plugin.scanning.columns import BLANK, Column
from dq_plugin.scanning.tails import LEAST_ROWS

_FITTED = 3000
"""The rows of the fit, which has at most a thousand unknowns."""
_SELDOM = 0.02
"""A term that the fit lost does something in no more than this share of the rows that hold without it."""
_MOST_TERMS = 12
_TRIMS, _KEPT = 3, 0.88
"""A wrong row stands out from the others' subspace, so the fit drops such rows, in rounds."""
_RIDGE, _EXACT = 1e-10, 1e-12
"""What keeps an exact formula from making the fit singular, and what counts as exact."""
_NEARLY_ONE = 0.25
"""How far a term's weight may be from 1."""
_EXPLAINED = 0.02
"""The share of a column's spread that the fit may leave, as rounding does."""
RELATIVE = 1e-6
"""A FLOAT keeps seven digits."""


@dataclass(frozen=True)
class Formula:
    """Each term has the sign, or the exponent, 1 or -1. A product may have a constant `factor`."""

    total: Column
    terms: tuple[tuple[Column, int], ...]
    is_product: bool
    factor: float = 1

    def errors(self) -> np.ndarray:
        """For each sampled row, how far the total is off. It is NaN where the row cannot be judged."""
        with np.errstate(all="ignore"):
            if self.is_product:
                computed = self.factor * prod(x.numbers**sign for x, sign in self.terms)
            else:
                computed = sum(or_zero(x) * sign for x, sign in self.terms)
            return np.where(np.isfinite(computed), self.total.numbers - computed, np.nan)

    @property
    def tolerance(self) -> float:
        """A unit in the total's last place, and half of one for each rounded term of a sum."""
        terms = [] if self.is_product else [x for x, _ in self.terms]
        rounding = [10.0 ** -decimals(x) for x in (self.total, *terms)]
        is_exact = not self.is_product and min(rounding) == 1
        return (
            0.5
            if is_exact
            else float(f"{rounding[0] * 1.1 + sum(min(x, rounding[0]) for x in rounding[1:]) / 2:.2g}")
        )

    def rounding(self) -> dict[Column, float]:
        """Half a unit in the last place of each factor that may have been rounded after it was used."""
        factors = [x for x, _ in self.terms if self.is_product and decimals(x)]
        return {x: float(f"5e-{decimals(x) + 1}") for x in factors}

    def holds(self) -> np.ndarray:
        """For each sampled row, whether it does."""
        with np.errstate(all="ignore"):
            relative = RELATIVE + sum(half / abs(x.numbers) for x, half in self.rounding().items())
            return np.asarray(abs(self.errors()) <= self.tolerance + relative * abs(self.total.numbers))

    def share(self) -> float:
        """The share of the rows in which it holds, or 0 if those are too few to show it."""
        holds, known = self.holds(), np.isfinite(self.errors())
        # Rows of zeros fit any formula.
        telling = np.sum(holds & (abs(self.total.numbers) > 2 * self.tolerance))
        is_shown = telling >= max(LEAST_ROWS / 2, 3 * np.sum(known & ~holds))
        return float(holds.sum() / known.sum()) if is_shown else 0

    def written(self, words: dict[Column, str]) -> str:
        marks = {1: " * ", -1: " / "} if self.is_product else {1: " + ", -1: " - "}
        terms = sorted(self.terms, key=lambda each: -each[1])
        text = "".join(marks[sign] + words[x] for x, sign in terms)[3:]
        if self.factor == 1:
            return text
        is_over = self.factor < 1 and round(1 / self.factor, 6) % 1 == 0
        return f"{text} / {1 / self.factor:.0f}" if is_over else f"{text} * {self.factor:.10g}"


def proposed(columns: list[Column]) -> Iterator[Formula]:
    """Formulas that may hold, with their terms in the columns' order."""
    for each in [*_sums(columns), *_products(columns)]:
        if len(each.terms) > 1 or each.factor != 1:
            yield replace(each, terms=tuple(sorted(each.terms, key=lambda term: columns.index(term[0]))))


def _sums(columns: list[Column]) -> Iterator[Formula]:
    # The smaller come first, so that the total is the one that the others explain.
    columns = sorted(columns, key=lambda each: np.nanquantile(np.append(abs(or_zero(each)), 0), 0.95))
    if len(columns) < 3:
        return
    values = np.column_stack([or_zero(each)[:_FITTED] for each in columns])
    for total, weights in _relations(values[np.isfinite(values).all(axis=1)]):
        if signs := _signs(columns, weights):
            formula = _completed(Formula(columns[total], signs, False), columns)
            yield max(_forms(formula), key=lambda each: _lateness(each, table_order=columns))


def _completed(formula: Formula, columns: list[Column]) -> Formula:
    """Add the terms that are seldom other than 0, or the factors other than 1. The fit drops their rows."""
    while len(formula.terms) < _MOST_TERMS and (holds := formula.holds()).any():
        used = {formula.total, *(x for x, _ in formula.terms)}
        longer = [
            replace(formula, terms=(*formula.terms, (x, sign)))
            for x in columns
            if x not in used and np.mean(or_zero(x)[holds] != formula.is_product) < _SELDOM
            for sign in (1, -1)
        ]
        best = max(longer, key=lambda each: each.holds().sum(), default=formula)
        if best.holds().sum() < holds.sum() + 2:
            break
        formula = best
    return formula


def _products(columns: list[Column]) -> Iterator[Formula]:
    chosen: list[Column] = []
    rows = np.ones(len(columns[0].raw) if columns else 0, bool)
    for column in sorted(columns, key=lambda each: -np.mean(each.numbers > 0)):
        if (left := rows & (column.numbers > 0)).sum() >= max(LEAST_ROWS, 5 * len(chosen)):
            rows = left
            chosen.append(column)
    if len(chosen) < 2:
        return
    logs = np.log(np.column_stack([each.numbers[rows][:_FITTED] for each in chosen]))
    order = np.argsort(logs.std(axis=0), kind="stable")
    logs, chosen = logs[:, order], [chosen[i] for i in order]
    for total, weights in _relations(logs - logs.mean(axis=0), centred=True):
        if signs := _signs(chosen, weights):
            factor = _plain(np.exp(np.median(logs[:, total] - logs @ weights.round())))
            forms = _forms(_completed(Formula(chosen[total], signs, True, factor), columns))
            yield max(forms, key=lambda each: (round(each.share(), 2), _lateness(each, table_order=columns)))


def _plain(factor: float) -> float:
    """A rate such as 0.19, or one over a whole number such as 1200."""
    short, over = float(f"{factor:.3g}"), 1 / float(f"{1 / factor:.3g}")
    return min(short, over, key=lambda each: abs(each - factor))


def _forms(formula: Formula) -> Iterator[Formula]:
    """The formula solved for each of its columns."""
    yield formula
    for column, own in formula.terms:
        others = tuple((x, -sign * own) for x, sign in formula.terms if x is not column)
        solved = Formula(column, ((formula.total, own), *others), formula.is_product, formula.factor**-own)
        if any(sign > 0 for _, sign in solved.terms):
            yield solved


def _lateness(formula: Formula, table_order: list[Column]) -> tuple[int, int]:
    """The plainest form has the fewest minus signs."""
    return -sum(sign < 0 for _, sign in formula.terms), table_order.index(formula.total)


def _relations(values: np.ndarray, *, centred: bool = False) -> Iterator[tuple[int, np.ndarray]]:
    """Each column that earlier ones explain, with their weights."""
    if len(values) < LEAST_ROWS:
        return
    for _ in range(_TRIMS):
        scaled = values / (abs(values).max(axis=0) + 1e-300)
        gram = scaled.T @ scaled
        leverage = np.sum(scaled @ np.linalg.inv(gram + _RIDGE * np.eye(len(gram))) * scaled, axis=1)
        values = values[leverage <= np.quantile(leverage, _KEPT)]
        values = values - centred * values.mean(axis=0)
    gram = values.T @ values
    basis: list[int] = []
    for place in np.flatnonzero(np.diag(gram) > 0).tolist():
        weights = np.zeros(len(gram))
        weights[basis] = np.linalg.solve(gram[np.ix_(basis, basis)], gram[basis, place])
        left = 1 - weights @ gram[place] / gram[place, place]
        # A term counts by what it adds, as the weight of a small column is mostly noise.
        weights *= weights**2 * np.diag(gram) > (_EXPLAINED / 20) ** 2 * gram[place, place]
        is_formula = left <= _EXPLAINED**2 and np.all(abs(abs(weights[weights != 0]) - 1) < _NEARLY_ONE)
        if left <= _EXPLAINED**2:
            yield place, weights
        # Tax at one rate follows from the net amount but for its rounding, and is still a term of the gross.
        if not is_formula and left > _EXACT:
            basis.append(place)


def _signs(columns: list[Column], weights: np.ndarray) -> tuple[tuple[Column, int], ...]:
    signs = tuple(
        (columns[i], int(np.sign(weights[i]))) for i in np.flatnonzero(abs(abs(weights) - 1) < _NEARLY_ONE)
    )
    return signs if len(signs) <= _MOST_TERMS else ()


def or_zero(column: Column) -> np.ndarray:
    """A blank term of a sum is 0."""
    return np.where(column.raw == BLANK, 0, column.numbers)


def decimals(column: Column) -> int:
    """The decimals that nearly all its values have at most."""
    values = column.converted[np.isfinite(column.converted)]
    exact = (np.mean(abs(values - values.round(n)) <= 1e-12 * abs(values)) >= 0.95 for n in range(7))
    return next((n for n, each in enumerate(exact) if each), 6)
