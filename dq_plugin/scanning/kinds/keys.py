"""A column, or a pair of columns, that identifies a row."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from dq_plugin.db.quoting import literal
from dq_plugin.scanning.collisions import chance_pairs, equal_pairs, is_enforced
from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.rules import SECOND, Rule, Suspect, sentence
from dq_plugin.scanning.table import Table

_CONFIDENCE = 0.8
_REPEATED = 0.02
"""An identifier in which a larger share of the rows repeat is not meant to be unique."""
_MOST_PARTS = 8
"""The most varied columns, whose pairs are tried."""


def learn(table: Table) -> Iterator[Rule]:
    for column in table.columns:
        filled = np.count_nonzero(column.raw >= 0)
        is_unique = column.is_identifier and len(column.texts) >= (1 - _REPEATED / 2) * filled
        if column.name == table.key or is_unique:
            yield _rule([column], 1 if column.name == table.key else 2 * _REPEATED)
    parts = [x for x in table.columns if x.role in ("entity", "date", "code") and np.all(x.raw >= 0)]
    for first, second in combinations(sorted(parts, key=lambda x: -len(x.texts))[:_MOST_PARTS], 2):
        found = equal_pairs([first, second])
        if found <= _REPEATED * len(first.raw) / 2 and is_enforced(found, chance_pairs([first], second)):
            yield _rule([second, first], 2 * _REPEATED)
            break


def _rule(columns: list[Column], most_share: float) -> Rule:
    names, one = " and ".join(each.name for each in columns), len(columns) == 1
    repeats = f"{'is' if one else 'are'} also in another row"
    return Rule(
        kind="key",
        columns=columns,
        description=f"{names} {'is' if one else 'together are'} unique",
        problem=f"{names} {repeats}",
        note=sentence(" and ".join(["{}"] * len(columns)) + " {}", *columns, literal(repeats)),
        confidence=_CONFIDENCE,
        suspects=[Suspect(columns[0]), *(Suspect(each, weight=SECOND) for each in columns[1:])],
        macro=("dq_unique", columns[0].sql if one else f"({', '.join(each.sql for each in columns)})"),
        most_share=most_share,
    )
