"""When a column is filled. Most blanks are honest, so a blank counts only where like rows have a value."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dq_plugin.db.quoting import literal
from dq_plugin.scanning.columns import BLANK, Column
from dq_plugin.scanning.rules import LESS_LIKELY, Rule, Suspect, cell_rule, falling, percent, sentence
from dq_plugin.scanning.table import Table

_LEAST_ROWS = 50
"""Fewer rows may all be filled by chance."""
_NEVER, _SELDOM = 0.001, 0.01
"""The shares of blanks up to which they are flagged, and up to which they are listed."""
_CONFIDENCE, _LISTED = 0.75, 0.35
_LIFT = 20
"""A condition makes the exceptions so many times rarer than they are in its other rows."""
_MOST_LEVELS, _LEAST_SHARE = 12, 0.01
"""A condition is one of a few statuses, and common enough to be named in a report."""
_FLAGGED_SHARE = 0.007
"""Forms are left incomplete about this often without being wrong."""
_OTHERWISE = 0.5
"""A condition explains a state only if most other rows have the opposite one."""


@dataclass(frozen=True)
class _Condition:
    column: Column
    sql: str
    words: str
    holds: np.ndarray


def learn(table: Table) -> Iterator[Rule]:
    conditions = list(_conditions(table))
    holds = np.array([each.holds for each in conditions], np.float32).reshape(-1, len(table.keys))
    for column in table.columns:
        blank = column.raw == BLANK
        share = max(blank.mean(), column.profile.nulls / table.rows)
        if table.rows >= _LEAST_ROWS and share <= _SELDOM:
            is_needed = share <= _NEVER or column.name == table.key
            yield cell_rule(
                "blank",
                column,
                "is filled",
                "is blank",
                _CONFIDENCE if is_needed else _LISTED,
                why=f"it is filled in {percent(1 - share)} of rows",
                where=f"{column.sql} IS NULL",
                macro=("dq_not_null", column.sql),
            )
        elif conditions and share < 1:
            for wrong in (blank, ~blank & (column.codes != BLANK)):
                if found := _best(column, conditions, holds, wrong):
                    yield _rule(column, *found, is_filled=wrong is blank)


def _conditions(table: Table) -> Iterator[_Condition]:
    least = max(_LEAST_ROWS, _LEAST_SHARE * len(table.keys))
    for column in table.columns:
        filled = column.raw != BLANK
        if least <= filled.sum() <= len(filled) - least:
            yield _Condition(column, f"{column.sql} IS NOT NULL", f"{column.name} is filled", filled)
        if column.role in ("code", "flag") and len(column.texts) <= _MOST_LEVELS:
            for code, text in enumerate(column.texts):
                if (holds := column.raw == code).sum() >= least:
                    yield _Condition(
                        column, f"{column.text} = {literal(text)}", f"{column.name} is {text}", holds
                    )


def _best(
    column: Column, conditions: list[_Condition], holds: np.ndarray, wrong: np.ndarray
) -> tuple[_Condition, float] | None:
    """The widest condition under which the `wrong` state is rare, though it is common otherwise."""
    sizes, inside = holds.sum(axis=1), holds @ wrong.astype(np.float32)
    outside = (wrong.sum() - inside) / np.maximum(len(wrong) - sizes, 1)
    is_rule = (
        (inside <= _SELDOM * sizes) & (outside >= _OTHERWISE) & (outside * sizes >= _LIFT * (inside + 1))
    )
    is_rule &= [each.column is not column for each in conditions]
    if not is_rule.any():
        return None
    best = int(np.argmax(is_rule * (sizes - _LIFT * inside + len(wrong))))
    return conditions[best], float(inside[best] / sizes[best])


def _rule(column: Column, condition: _Condition, share: float, *, is_filled: bool) -> Rule:
    state, other = ("filled", "blank") if is_filled else ("blank", "filled")
    problem = f"is {other} although {condition.words}"
    return Rule(
        kind="blank" if is_filled else "not blank",
        columns=[column, condition.column],
        description=f"{column.name} is {state} where {condition.words}",
        problem=f"{column.name} {problem}",
        note=sentence(
            "{} {}", column, literal(f"{problem}; in {percent(1 - share)} of such rows it is {state}")
        ),
        confidence=falling(0.9, share, _FLAGGED_SHARE),
        suspects=[Suspect(column), Suspect(condition.column, weight=LESS_LIKELY)],
        where=f"{condition.sql} AND {column.sql} IS {'NULL' if is_filled else 'NOT NULL'}",
        most_share=2 * _SELDOM,
    )
