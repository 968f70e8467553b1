"""An amount is the sum or the product of others, within rounding.

A least-squares fit on the well-behaved rows proposes the terms, and a product is a sum of logarithms.
The formula is then tried on every sampled row.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from dq_plugin.db.quoting import literal
from dq_plugin.scanning.columns import BLANK, Column
from dq_plugin.scanning.rules import SECOND, Rule, Suspect, percent, sentence
from dq_plugin.scanning.table import Table
from dq_plugin.scanning.tails import LEAST_ROWS

_FITTED = 3000
_HOLDS = 0.9
_MOST_TERMS = 12
_TRIMS, _KEPT = 3, 0.88
"""A wrong row stands out from the others' subspace, so the fit drops such rows, in rounds."""
_RIDGE = 1e-10
_EXPLAINED = 0.02
"""The share of a column's spread that the fit may leave, as rounding does."""
_RELATIVE = 1e-6
"""A FLOAT keeps seven digits."""


@dataclass(frozen=True)
class _Formula:
    """Each term has the sign, or the exponent, 1 or -1. A product may have a power of ten as its `factor`."""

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
                computed = sum(_or_zero(x) * sign for x, sign in self.terms)
            return np.where(np.isfinite(computed), self.total.numbers - computed, np.nan)

    @property
    def tolerance(self) -> float:
        """A unit in the total's last place, and half of one for each rounded term of a sum."""
        terms = [] if self.is_product else [x for x, _ in self.terms]
        rounding = [10.0 ** -_decimals(x) for x in (self.total, *terms)]
        is_exact = not self.is_product and min(rounding) == 1
        return (
            0.5
            if is_exact
            else float(f"{rounding[0] * 1.1 + sum(min(x, rounding[0]) for x in rounding[1:]) / 2:.2g}")
        )

    def rounding(self) -> dict[Column, float]:
        """Half a unit in the last place of each factor that may have been rounded after it was used."""
        factors = [x for x, _ in self.terms if self.is_product and _decimals(x)]
        return {x: float(f"5e-{_decimals(x) + 1}") for x in factors}

    def share(self) -> float:
        """The share of the rows in which it holds, or 0 if those are too few to show it."""
        errors, size = self.errors(), abs(self.total.numbers)
        with np.errstate(all="ignore"):
            relative = _RELATIVE + sum(half / abs(x.numbers) for x, half in self.rounding().items())
            fits = abs(errors) <= self.tolerance + relative * size
        known = np.isfinite(errors)
        # Rows of zeros fit any formula.
        telling = np.sum(fits & (size > 2 * self.tolerance))
        return (
            float(fits.sum() / known.sum())
            if telling >= max(LEAST_ROWS / 2, 3 * np.sum(known & ~fits))
            else 0
        )

    def written(self, words: dict[Column, str]) -> str:
        marks = {1: " * ", -1: " / "} if self.is_product else {1: " + ", -1: " - "}
        terms = sorted(self.terms, key=lambda each: -each[1])
        text = "".join(marks[sign] + words[x] for x, sign in terms)[3:]
        return (
            text
            if self.factor == 1
            else f"{text}{marks[1 if self.factor > 1 else -1]}{max(self.factor, 1 / self.factor):.0f}"
        )


def learn(table: Table) -> Iterator[Rule]:
    columns = [
        x for x in table.columns if x.family == "number" and x.role in ("amount", "flag") and len(x.texts) > 1
    ]
    found = (
        replace(each, terms=tuple(sorted(each.terms, key=lambda term: columns.index(term[0]))))
        for each in [*_sums(columns), *_products(columns)]
    )
    shares = {each: each.share() for each in found if len(each.terms) > 1}
    formulas = [each for each, share in shares.items() if share >= _HOLDS]
    # A wrong cell breaks all the formulas that it is in, so one that holds vouches for it.
    uses = Counter(x for each in formulas for x in (each.total, *(term for term, _ in each.terms)))
    for formula in formulas:
        formula.total.is_derived = True
        yield _rule(formula, shares[formula], uses)


def _sums(columns: list[Column]) -> Iterator[_Formula]:
    # The smaller come first, so that the total is the one that the others explain.
    columns = sorted(columns, key=lambda each: np.nanquantile(np.append(abs(_or_zero(each)), 0), 0.95))
    if len(columns) < 3:
        return
    values = np.column_stack([_or_zero(each)[:_FITTED] for each in columns])
    for total, weights in _relations(values[np.isfinite(values).all(axis=1)]):
        if signs := _signs(columns, weights):
            formula = _completed(_Formula(columns[total], signs, False), columns)
            yield max(_forms(formula), key=lambda each: _lateness(each, table_order=columns))


def _completed(formula: _Formula, columns: list[Column]) -> _Formula:
    """Add the terms that are seldom other than 0. The fit drops their rows as wrong."""
    while len(formula.terms) < _MOST_TERMS:
        errors, limit = formula.errors(), formula.tolerance
        failing = np.flatnonzero(abs(errors) > limit)[:_FITTED]
        used = {formula.total, *(x for x, _ in formula.terms)}
        gains = (
            [
                (np.sum(abs(errors - sign * _or_zero(x))[failing] <= limit), x, sign)
                for x in columns
                if x not in used and np.mean(_or_zero(x)[abs(errors) <= limit] != 0) < 0.02
                for sign in (1, -1)
            ]
            if np.any(abs(errors) <= limit)
            else []
        )
        gain, column, sign = max(gains, key=lambda each: each[0], default=(0, formula.total, 0))
        if gain < 2:
            break
        formula = _Formula(formula.total, (*formula.terms, (column, sign)), False)
    return formula


def _products(columns: list[Column]) -> Iterator[_Formula]:
    chosen: list[Column] = []
    rows = np.ones(len(columns[0].raw) if columns else 0, bool)
    for column in sorted(columns, key=lambda each: -np.mean(each.numbers > 0)):
        if (left := rows & (column.numbers > 0)).sum() >= max(LEAST_ROWS, 5 * len(chosen)):
            rows = left
            chosen.append(column)
    if len(chosen) < 3:
        return
    logs = np.log(np.column_stack([each.numbers[rows][:_FITTED] for each in chosen]))
    order = np.argsort(logs.std(axis=0), kind="stable")
    logs, chosen = logs[:, order], [chosen[i] for i in order]
    for total, weights in _relations(logs - logs.mean(axis=0), centred=True):
        if signs := _signs(chosen, weights):
            power = np.median(logs[:, total] - logs @ weights.round()) / np.log(10)
            forms = _forms(_Formula(chosen[total], signs, True, 10.0 ** round(power)))
            yield max(forms, key=lambda each: (round(each.share(), 2), _lateness(each, table_order=columns)))


def _forms(formula: _Formula) -> Iterator[_Formula]:
    """The formula solved for each of its columns."""
    yield formula
    for column, own in formula.terms:
        others = tuple((x, -sign * own) for x, sign in formula.terms if x is not column)
        solved = _Formula(column, ((formula.total, own), *others), formula.is_product, formula.factor**-own)
        if any(sign > 0 for _, sign in solved.terms):
            yield solved


def _lateness(formula: _Formula, table_order: list[Column]) -> tuple[int, int]:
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
        if gram[place, place] - weights @ gram[place] <= _EXPLAINED**2 * gram[place, place]:
            # A term counts by what it adds, as the weight of a small column is mostly noise.
            yield place, weights * (weights**2 * np.diag(gram) > (_EXPLAINED / 20) ** 2 * gram[place, place])
        else:
            basis.append(place)


def _signs(columns: list[Column], weights: np.ndarray) -> tuple[tuple[Column, int], ...]:
    signs = tuple(
        (columns[i], int(np.sign(weights[i]))) for i in np.flatnonzero(abs(abs(weights) - 1) < 0.25)
    )
    return signs if len(signs) <= _MOST_TERMS else ()


def _or_zero(column: Column) -> np.ndarray:
    """A blank term of a sum is 0."""
    return np.where(column.raw == BLANK, 0, column.numbers)


def _decimals(column: Column) -> int:
    """The decimals that nearly all its values have at most."""
    values = column.converted[np.isfinite(column.converted)]
    exact = (np.mean(abs(values - values.round(n)) <= 1e-12 * abs(values)) >= 0.95 for n in range(7))
    return next((n for n, each in enumerate(exact) if each), 6)


def _rule(formula: _Formula, share: float, uses: Counter[Column]) -> Rule:
    total, terms = formula.total, [x for x, _ in formula.terms]
    said = formula.written({x: x.name for x in terms})
    sql = {
        x: f"({x.value})::DOUBLE" if x.profile.type != "DOUBLE" and not x.reading else x.value for x in terms
    }
    for x, sign in formula.terms:
        if formula.is_product:
            sql[x] = f"nullif({sql[x]}, 0)" if sign < 0 else sql[x]
        elif np.any(x.raw == BLANK):
            sql[x] = f"CASE WHEN {x.sql} IS NULL THEN 0 ELSE {sql[x]} END"
    computed = formula.written(sql)
    right = f"printf('%.{_decimals(total)}f', {computed})"
    halves = [f"{half:g} / abs(nullif({x.value}, 0))" for x, half in formula.rounding().items()]
    relative = f"coalesce({' + '.join(halves)} + {_RELATIVE:g}, 0)" if halves else f"{_RELATIVE:g}"
    allowed = f"{formula.tolerance:g} + {relative} * abs({total.value})"
    return Rule(
        kind="product" if formula.is_product else "sum",
        columns=[total, *terms],
        description=f"{total.name} = {said}",
        problem=f"{total.name} is not {said}",
        note=sentence(
            "{} is not {}, which is {}; in {} of rows it is",
            total,
            literal(said),
            right,
            literal(percent(share)),
        ),
        confidence=0.95 - 4 * (1 - share),
        suspects=[
            Suspect(total, right, 1 / uses[total]),
            *(Suspect(x, weight=SECOND / uses[x]) for x in terms),
        ],
        where=f"abs({total.value} - ({computed})) > {allowed}",
        most_share=2 * (1 - _HOLDS),
    )
