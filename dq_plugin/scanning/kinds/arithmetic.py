"""An amount is the sum or the product of others.

Any cell of a broken formula may be the wrong one. A cell is ruled out if the row would still be unusual once
it was mended, and the total is suggested only where all its terms are.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from dq_plugin.db.parsers import PLAIN_NUMBERS
from dq_plugin.db.quoting import literal
from dq_plugin.scanning.columns import BLANK, Column
from dq_plugin.scanning.formulas import RELATIVE, Formula, decimals, or_zero, proposed
from dq_plugin.scanning.rules import SECOND, Rule, Suspect, falling, percent, sentence
from dq_plugin.scanning.table import Table

_HOLDS = 0.9
"""A formula that fails in more rows has a term or a case that it lacks."""
_RULED_OUT = 0.4
"""The weight of a cell that has been ruled out."""
_USUAL = 0.002
"""A term's part of the total is usual between this quantile and its opposite."""


def learn(table: Table) -> Iterator[Rule]:
    columns = [
        x for x in table.columns if x.family == "number" and x.role in ("amount", "flag") and len(x.texts) > 1
    ]
    shares = {each: share for each in proposed(columns) if (share := each.share()) >= _HOLDS}
    # A wrong cell breaks all the formulas that it is in, so one that holds vouches for it.
    uses = Counter(x for each in shares for x in (each.total, *(term for term, _ in each.terms)))
    for formula, share in shares.items():
        formula.total.is_derived = True
        yield _rule(formula, share, uses)


def _rule(formula: Formula, share: float, uses: Counter[Column]) -> Rule:
    total, sql = formula.total, {x: _term(formula, x, sign) for x, sign in formula.terms}
    said, computed = formula.written({x: x.name for x in sql}), formula.written(sql)
    right = f"printf('%.{decimals(total)}f', {computed})"
    halves = [f"{half:g} / abs(nullif({x.value}, 0))" for x, half in formula.rounding().items()]
    relative = f"coalesce({' + '.join(halves)} + {RELATIVE:g}, 0)" if halves else f"{RELATIVE:g}"
    possible = (_possible_factors if formula.is_product else _possible_terms)(formula, sql, f"({computed})")
    weights = {
        x: f"CASE WHEN {each} THEN {1 if x is total else SECOND} ELSE {_RULED_OUT} END / {uses[x]}"
        for x, each in possible.items()
    }
    # A term that is in another formula too has been ruled out if that one holds, and is blamed if not.
    # A suggestion must read as the column's other cells do.
    is_plain = total.reading is None or total.reading.parser is PLAIN_NUMBERS
    doubts = " OR ".join(possible[x] for x in sql if uses[x] <= uses[total]) or "false"
    return Rule(
        kind="product" if formula.is_product else "sum",
        columns=[total, *sql],
        description=f"{total.name} = {said}",
        problem=f"{total.name} is not {said}",
        note=sentence(
            "{} is not {}, which is {}; in {} of rows it is",
            total,
            literal(said),
            right,
            literal(percent(share)),
        ),
        confidence=falling(0.95, 1 - share, 1 - _HOLDS),
        suspects=[
            Suspect(
                total,
                f"CASE WHEN ({doubts}) IS NOT TRUE THEN {right} END" if is_plain else "NULL",
                weights[total],
            ),
            *(Suspect(x, weight=weights[x]) for x in sql),
        ],
        where=f"abs({total.value} - ({computed})) > {formula.tolerance:g} + {relative} * abs({total.value})",
        most_share=2 * (1 - _HOLDS),
        has_kinds=True,
    )


def _term(formula: Formula, column: Column, sign: int) -> str:
    value = column.value if column.profile.type == "DOUBLE" or column.reading else f"({column.value})::DOUBLE"
    if formula.is_product:
        return f"nullif({value}, 0)" if sign < 0 else value
    return f"CASE WHEN {column.sql} IS NULL THEN 0 ELSE {value} END" if np.any(column.raw == BLANK) else value


def _possible_terms(formula: Formula, sql: dict[Column, str], computed: str) -> dict[Column, str]:
    """For each cell, SQL that says whether mending it alone leaves each term its usual part of the total."""
    total, rows = formula.total.value, formula.holds() & (formula.total.numbers != 0)
    parts = {
        x: np.quantile(or_zero(x)[rows] / formula.total.numbers[rows], [_USUAL, 1 - _USUAL]) for x in sql
    }

    def usual(whole: str, terms: dict[Column, str]) -> str:
        tests = (
            f"({terms[x]}) / nullif({whole}, 0) BETWEEN {low - _USUAL:.3g} AND {high + _USUAL:.3g}"
            for x, (low, high) in parts.items()
        )
        return f"({' AND '.join(tests)})"

    mended = {
        x: sql | {x: f"{sql[x]} + {literal(sign)} * ({total} - {computed})"} for x, sign in formula.terms
    }
    return {formula.total: usual(computed, sql)} | {x: usual(total, each) for x, each in mended.items()}


def _possible_factors(formula: Formula, sql: dict[Column, str], computed: str) -> dict[Column, str]:
    """For each cell, SQL for whether its mended value is like the others: 2.37 is no number of units."""
    possible = {formula.total: "true"}
    for x, sign in formula.terms:
        ratio = f"({formula.total.value} / nullif({computed}, 0))"
        mended = f"({sql[x]} * {ratio})" if sign > 0 else f"({sql[x]} / nullif({ratio}, 0))"
        slack = f"abs({mended} / nullif({formula.total.value}, 0)) * {formula.tolerance / 2:g}"
        low, high = map(float, np.nanquantile(x.numbers, [0, 1]))
        is_round = f"abs({mended} - round({mended}, {decimals(x)})) <= {slack}"
        possible[x] = f"({is_round} AND {mended} BETWEEN {literal(low)} AND {literal(high)})"
    return possible
