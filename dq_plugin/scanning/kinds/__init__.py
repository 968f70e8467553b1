"""The kinds of rule. Each is a module with one function, `learn(table)`, which yields its rules.

The order matters. The kinds that judge a cell by its own text come first, and mend what they find, so that
the later ones learn from cleaner values.
"""

from collections.abc import Callable, Iterable

from dq_plugin.scanning.kinds import (
    accepted,
    arithmetic,
    check_digits,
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
    units,
)
from dq_plugin.scanning.rules import Rule
from dq_plugin.scanning.table import Table

KINDS: tuple[Callable[[Table], Iterable[Rule]], ...] = tuple(
    each.learn
    for each in (
        *(
            garbled,
            placeholders,
            units,
            conversion,
            misplaced,
            spelling,
            shapes,
            check_digits,
            accepted,
            ranges,
        ),
        *(references, filled, dependencies, order, gaps, arithmetic, context),
        *(keys, duplicates, overlaps),
    )
)
