"""The kinds of rule. Each is a module with one function, `learn(table)`, which yields its rules.

The order matters. The kinds that judge a cell by its own text come first, and mend what they find, so that
the later ones learn from cleaner values.

A kind's confidence is a judgement of how often such findings are real, which reviewers' answers then update.
"""

from collections.abc import Callable, Iterable

from dq_plugin.scanning.kinds import (
    accepted,
    arithmetic,
    check_digits,
    combinations,
    context,
    conversion,
    dependencies,
    duplicates,
    filled,
    gaps,
    garbled,
    keys,
    misplaced,
    order,
    overlaps,
    placeholders,
    ranges,
    references,
    shapes,
    spelling,
    spreadsheet,
    typos,
    units,
    zeros,
)
from dq_plugin.scanning.rules import Rule
from dq_plugin.scanning.table import Table

_BY_ITS_TEXT = (garbled, placeholders, spreadsheet, zeros, units, conversion, misplaced)
_BY_ITS_COLUMN = (spelling, typos, shapes, check_digits, references, accepted, ranges)
_BY_ITS_ROW = (filled, dependencies, combinations, order, gaps, arithmetic, context)
_BY_OTHER_ROWS = (keys, duplicates, overlaps)

KINDS: list[Callable[[Table], Iterable[Rule]]] = [
    each.learn for each in (*_BY_ITS_TEXT, *_BY_ITS_COLUMN, *_BY_ITS_ROW, *_BY_OTHER_ROWS)
]
