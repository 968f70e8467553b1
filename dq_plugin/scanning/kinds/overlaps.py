"""The periods of one entity, such as a patient's stays, do not overlap."""

from collections.abc import Iterator

import numpy as np

from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.pairs import Pair, close_pairs
from dq_plugin.scanning.rules import Rule, falling, sentence
from dq_plugin.scanning.table import ROWS, Table
from dq_plugin.scanning.tails import LEAST_ROWS

_MOST_SHARE = 0.1
"""The share of an entity's later periods that may overlap an earlier one."""
_LIFT = 4
"""By chance, so many times more would. For a person, who is in one place at a time, that need not show."""
_MOST_ENTITIES, _MOST_PERIODS = 4, 3
"""Each pairing costs a pass over the table."""
_FLAGGED_SHARE = 0.058
"""Beyond one period in twenty or so, overlaps are how the table records transfers."""
_MANY = 10
"""A code with so many values may name rooms or beds."""


def learn(table: Table) -> Iterator[Rule]:
    entities = [
        x for x in table.columns if x.role == "entity" or (x.role == "code" and len(x.texts) >= _MANY)
    ]
    periods = [x for x in close_pairs([x for x in table.dates() if x.role == "date"]) if _is_period(x)]
    # A start stands just before its end.
    periods.sort(key=lambda x: abs(table.columns.index(x.second) - table.columns.index(x.first) - 1))
    for entity in sorted(entities, key=lambda each: each.role != "entity")[:_MOST_ENTITIES]:
        found = (_rule(table, entity, period) for period in periods[:_MOST_PERIODS])
        if rule := next(filter(None, found), None):
            yield rule


def _is_period(pair: Pair) -> bool:
    return bool(
        np.mean(pair.values[0] < pair.values[1]) > 0.5
        and np.mean(pair.values[0] > pair.values[1]) < _MOST_SHARE / 2
    )


def _rule(table: Table, entity: Column, period: Pair) -> Rule | None:
    start, end = period.sql
    # The table's sample has too few rows of each entity, so this one takes entities whole.
    found = table.con.sql(
        f"SELECT hash({entity.text}) AS _dq_who, epoch({start}) AS _dq_from, epoch({end}) AS _dq_to "
        f"FROM {ROWS} WHERE {entity.sql} IS NOT NULL AND _dq_from <= _dq_to "
        f"AND _dq_who % {round(table.unsampled)} = 0 "
        f"ORDER BY hash(_dq_who, _dq_from, _dq_to) LIMIT {2 * len(table.keys)}"
    ).to_arrow_table()
    who, starts, ends = (each.to_numpy() for each in found)
    later, overlapping = _overlaps(who, starts, ends)
    by_chance = _overlaps(np.roll(who, 1), starts, ends)[1]
    if later < LEAST_ROWS or overlapping > _MOST_SHARE * later:
        return None
    may_be_chance = by_chance < _LIFT * (overlapping + 2)
    if may_be_chance and not (by_chance and entity.profile.is_personal):
        return None
    span = f"{period.first.name} to {period.second.name}"
    return Rule(
        kind="overlap",
        columns=[entity, period.first, period.second],
        description=f"the periods {span} of one {entity.name} do not overlap",
        problem=f"the period {span} overlaps another of the same {entity.name}",
        note=sentence("{} to {} overlaps another period of {}", period.first, period.second, entity),
        confidence=falling(0.9, overlapping / later, _FLAGGED_SHARE),
        macro=("dq_overlaps", entity.sql, start, end),
        may_be_chance=may_be_chance,
    )


def _overlaps(who: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[int, int]:
    """The periods that follow another of their entity, and those of them that start before its end."""
    order = np.lexsort((ends, starts, who))
    follows = who[order[1:]] == who[order[:-1]]
    return int(follows.sum()), int(np.sum(follows & (starts[order[1:]] < ends[order[:-1]])))
