"""Rows that are equal but for their keys, or but for a small shift of their dates, and not by chance."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod

import numpy as np

from dq_plugin.db.quoting import literal
from dq_plugin.scanning.collisions import equal_pairs, is_enforced, row_hashes
from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.rules import FLAGGED, Rule, sentence
from dq_plugin.scanning.table import KEY, Table

_EXACT, _NEAR = 0.95, 0.75
_DAYS = 3
"""A record that is sent again is dated the next working day at the latest."""
_MOST_NEAR = 0.05
"""More rows than this that repeat within days are a course of treatment, or a schedule."""
_TRIED = 3
"""The most varied columns, each of which is left out in turn."""
_TELLING = 0.002
"""The chance that two rows agree in all but the most varied column, were the columns independent."""
_CROWDED = 1.5
"""Pairs for each row. A file that was loaded four times has so many."""
_CAUTION = 5
"""Chance is hard to estimate, and is mostly underestimated."""
_RARE = 1e-6
"""If a row has an equal by this chance, one in a thousand has after a thousand nights of a feed."""


def learn(table: Table) -> Iterator[Rule]:
    keyless = [x for x in table.columns if not x.is_identifier and x.name != table.key]
    if keyless and (sure := _EXACT * _unlikely(table, keyless)) >= FLAGGED:
        rule = _rule(keyless, sure, except_for="its key" if len(keyless) < len(table.columns) else "")
        yield replace(rule, may_be_chance=sure < _EXACT and _may_meet(table, keyless))
    elif len(keyless) < len(table.columns):
        # The other columns are too few to tell rows apart, so a copy must have the key too.
        yield _rule(table.columns, _EXACT, except_for="")
    dates = [x for x in keyless if x.role == "date" and x.family == "date"]
    if dates and (rest := [x for x in keyless if x not in dates]):
        day = max(dates, key=lambda each: np.isfinite(each.numbers).sum())
        order = np.lexsort((day.numbers, hashes := row_hashes(rest)))
        gaps = np.diff(day.numbers[order])[np.diff(hashes[order]) == 0]
        near, far = np.sum((gaps > 0) & (gaps <= _DAYS)), np.sum(gaps > _DAYS)
        if far <= near and (sure := _NEAR * _unlikely(table, rest)) >= FLAGGED:
            rule = _rule(rest, sure, except_for=f"its key and a shift of up to {_DAYS} days", day=day)
            yield replace(rule, may_be_chance=sure < _NEAR and _may_meet(table, rest))


def _may_meet(table: Table, columns: list[Column]) -> bool:
    """Whether the columns have so few values that a much longer table would have equal rows by chance."""
    pairs = len(table.keys) * (len(table.keys) - 1) / 2
    return table.rows * prod((equal_pairs([each]) + 1) / (pairs + 1) for each in columns) > _RARE


def _unlikely(table: Table, columns: list[Column]) -> float:
    """How sure it is that equal rows are not equal by chance.

    Columns depend on each other, so chance is judged from the rows that differ in one varied column alone.
    """
    pairs = max(len(table.keys) * (len(table.keys) - 1) / 2, 1)
    shares = {each: equal_pairs([each]) / pairs for each in columns}
    found, by_chance = equal_pairs(columns), pairs * prod(shares.values())
    for column in sorted(columns, key=shares.__getitem__)[: _TRIED * (len(columns) > 1)]:
        nearly = equal_pairs([x for x in columns if x is not column]) - found
        by_chance = max(by_chance, nearly * shares[column] / max(1 - shares[column], 1e-9))
    if is_enforced(found, by_chance):
        return 1
    # Beside the most varied column, the others must tell enough. Crowds of equal rows are no copies.
    telling = sorted(share for x, share in shares.items() if not x.is_derived)[1:]
    # Of a few amounts, one is often computed from another in a way that no rule has found.
    is_arithmetic = len(columns) <= _TRIED and all(each.is_amount for each in columns)
    if is_arithmetic or prod(telling) > _TELLING or found > _CROWDED * len(table.keys):
        return 0
    # A sample holds both rows of a pair as seldom as it holds a pair that is equal by chance.
    seen = found + 1 / table.unsampled**2
    return seen / (seen + _CAUTION * by_chance)


def _rule(columns: list[Column], confidence: float, except_for: str, day: Column | None = None) -> Rule:
    cells = ", ".join(each.sql for each in columns)
    exception = except_for and f", except for {except_for}"
    first, last = (f"{end}({KEY}) OVER (PARTITION BY {cells})" for end in ("min", "max"))
    near = (f"day := {day.value}", f"within := INTERVAL {_DAYS} DAYS") if day else ()
    return Rule(
        kind="near duplicate" if day else "duplicate",
        columns=columns,
        description=f"no row repeats another{exception}",
        problem=f"the row repeats another{exception}",
        note=sentence(
            "the row repeats row {}{}",
            f"CASE WHEN {KEY} = {first} THEN {last} ELSE {first} END",
            literal(exception if day else ""),
        ),
        confidence=confidence,
        macro=("dq_duplicates", f"({cells})", *near),
        most_share=_MOST_NEAR if day else 1,
    )
