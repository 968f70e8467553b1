"""Where a rule is broken by most rows of one category, those are a kind of row and not errors.

A denied claim pays nothing, a reversal is negative, and yen are larger than euros. The rule then leaves that
category out. A doubtful twin of it lists the category's rows, since one sender may also be wrong throughout.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from dq_plugin.db.quoting import literals
from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.rules import Rule
from dq_plugin.scanning.table import Table

LEAST_ROWS = 5
"""Fewer rows share a category by chance."""
_MOST_VALUES, _FILLED = 60, 0.9
"""A column of categories has few values, and nearly every row has one."""
_MOST_OF_IT = 0.5
"""Not every amount in yen is beyond the limit for euros."""
_LISTED = 0.3


def split(table: Table, rule: Rule, keys: Collection[str]) -> tuple[Rule, Rule] | None:
    """The rule without such categories, and its twin, given the keys of the rows that break it."""
    broken = np.array([key in keys for key in table.keys])
    found = {
        column: _categories(column, broken)
        for column in table.columns
        if column not in rule.columns
        and len(column.texts) <= _MOST_VALUES
        and np.mean(column.raw >= 0) >= _FILLED
    }
    column = max(found, key=lambda each: np.sum(broken & np.isin(each.raw, found[each])), default=None)
    if column is None or not len(found[column]):
        return None
    test = f"list_contains({literals(sorted(column.texts[code] for code in found[column]))}, {column.text})"
    without = replace(
        rule,
        only=f"{test} IS NOT TRUE",
        description=f"{rule.description}, except for some values of {column.name}",
    )
    twin = replace(
        rule,
        only=test,
        name=f"{rule.name}_doubtful",
        description=f"{rule.description}, also for those values of {column.name}",
        confidence=_LISTED,
        most_share=1,
    )
    return without, twin


def _categories(column: Column, broken: np.ndarray) -> np.ndarray:
    known = column.raw >= 0
    rows, breaking = np.bincount(column.raw[known]), np.bincount(column.raw[known], broken[known])
    # The usual kind of row is never exempt.
    return np.flatnonzero((breaking >= np.maximum(LEAST_ROWS, _MOST_OF_IT * rows)) & (rows < rows.max()))
