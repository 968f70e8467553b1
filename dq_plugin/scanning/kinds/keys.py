"""A column, or a pair of columns, that identifies a row."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from dq_plugin.db.quoting import literal
from dq_plugin.profiling.names import Meaning, meanings
from dq_plugin.scanning.collisions import chance_pairs, equal_pairs, is_enforced
from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.rules import SECOND, Rule, Suspect, sentence
from dq_plugin.scanning.table import Table

_CONFIDENCE = 0.8
_REPEATED = 0.02
"""An identifier in which a larger share of the rows repeat is not meant to be unique."""
_MOST_PARTS = 8
"""The most varied columns, whose pairs are tried."""
_POPULATION = 10**8
"""Few tables draw their customers, cards or devices from more than a large country's."""
_ENTITIES = ("person id", "person", "maybe person", "party id", "party")
"""What the names of patients and providers suggest."""
_RECORDS = ("record id", "record")
_ANY_ROW = (
    r" ((row|rec|record|ref|reference|serial) ?(id|key|n\S+)?|[gu]?u?ids?|ident\S*|key|[pfs]k|ид|unnamed) "
)
"""The words of an identifier that does not say what a row is."""


def learn(table: Table) -> Iterator[Rule]:
    yield from _single_keys(table)
    parts = [x for x in table.columns if x.role in ("entity", "date", "code") and np.all(x.raw >= 0)]
    for first, second in combinations(sorted(parts, key=lambda x: -len(x.texts))[:_MOST_PARTS], 2):
        found = equal_pairs([first, second])
        if found <= _REPEATED * len(first.raw) / 2 and is_enforced(found, chance_pairs([first], second)):
            yield _rule([second, first], 2 * _REPEATED)
            break


def _single_keys(table: Table) -> Iterator[Rule]:
    """In a short table of claims, patients seldom repeat. They are no key for that."""
    columns = [each for each in table.columns if each.name == table.key or _is_unique(each)]
    names = meanings(table.con, [each.name for each in columns])
    has_events = any(map(_names_event, names.values()))
    for column in columns:
        hint = names[column.name].hint
        is_subject = has_events and hint in _ENTITIES
        if column.name == table.key:
            yield replace(_rule([column], 1), may_be_chance=is_subject)
        elif not is_subject:
            is_proven = is_enforced(_repeats(column) * table.unsampled**2, table.rows**2 / 2 / _POPULATION)
            rule = _rule([column], 2 * _REPEATED)
            yield replace(rule, may_be_chance=not (is_proven or hint in _RECORDS))


def _repeats(column: Column) -> int:
    return int(np.count_nonzero(column.raw >= 0)) - len(column.texts)


def _is_unique(column: Column) -> bool:
    return column.is_identifier and _repeats(column) <= _REPEATED / 2 * int(np.sum(column.raw >= 0))


def _names_event(name: Meaning) -> bool:
    """As claim_id and order_no do. Beside id or row_id, the rows may be the patients themselves."""
    return name.hint in _RECORDS and not re.fullmatch(_ANY_ROW, name.words)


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
