"""One column determines another, as a postcode does its town. A group's commonest value is the right one."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np

from dq_plugin.db.quoting import literal, literals
from dq_plugin.db.sqlfiles import query
from dq_plugin.scanning.associations import Associations
from dq_plugin.scanning.columns import BLANK, Column
from dq_plugin.scanning.determinants import (
    SEVERAL_VALUES,
    STRONG,
    SUREST,
    USUAL_SLIPS,
    Dependency,
    judge,
    measure,
)
from dq_plugin.scanning.rules import FLAGGED, LESS_LIKELY, SECOND, Lookup, Rule, Suspect, percent, sentence
from dq_plugin.scanning.sources import weigh_sources
from dq_plugin.scanning.table import ROWS, Table

_WEAK = 0.35
"""A dependency this weak counts only where unreliable sources explain its exceptions."""
_TRIED, _KEPT = 5, 2
"""The determinants of a column that are measured, and that become rules."""
_LISTED = 0.4
_GROUPS_AT_ONCE, _MOST_SLICES = 400_000, 16
"""Votes are counted in slices of about 300 MB. Each is a pass over the table, so there are only so many."""
_CLEAR = 0.78
"""The commonest value is suggested if it is this sure: two votes against one are."""


def learn(table: Table) -> Iterator[Rule]:
    found = [
        [measure(x, column) for x in givens] for column, givens in _likeliest(table.associations).items()
    ]
    # The median, as a unit in every cell of one column says nothing of the others.
    slips = USUAL_SLIPS + float(np.median([np.mean(each.codes != each.raw) for each in table.columns]))
    reported = defaultdict(list)
    measured = [x for each in found for x in each if x.strength > 0]
    for dependency in measured:
        judge(table, dependency, slips, measured)
        if dependency.strength >= _WEAK and len(dependency.column.texts) >= SEVERAL_VALUES:
            reported[dependency.given].append(dependency)
    for given, each in reported.items():
        if given.role != "date" and (vote := weigh_sources(table, given, [x.column for x in each])):
            for x in each:
                x.trust, x.blames_given, x.vote = SUREST, False, vote
    for each in found:
        each.sort(key=lambda x: -x.trust * (x.agrees | x.differs).sum())
        for dependency in (x for x in each[:_KEPT] if x.trust >= _LISTED):
            dependency.column.is_derived |= not dependency.given.is_derived
            yield _rule(table, dependency)


def _likeliest(associations: Associations) -> dict[Column, list[Column]]:
    scores = defaultdict(list)
    for given, strengths in associations.strengths.items():
        for column, strength in strengths.items():
            # Two rows agree if both are right.
            if (
                strength >= _WEAK**2
                and not (given.follows_calendar and column.follows_calendar and given.family != "date")
                and not (given.family == "date" and (column.family == "date" or given.role == "personal"))
            ):
                scores[column].append((strength, given))
    return {
        column: [x for _, x in sorted(each, key=lambda x: -x[0])[:_TRIED]] for column, each in scores.items()
    }


def _rule(table: Table, dependency: Dependency) -> Rule:
    given, column, exceptions = dependency.given, dependency.column, dependency.exceptions
    reviewed = [
        (row[given.name], row[column.name])
        for row in table.reviewed
        if {given.name, column.name} <= row.keys()
    ]
    slices = min(1 + given.profile.distinct_values // _GROUPS_AT_ONCE, _MOST_SLICES)
    majorities = partial(
        query,
        "scanning/majorities",
        slices=slices,
        rows=ROWS,
        given=given.text,
        value=column.text,
        given_name=literal(given.name),
        value_name=literal(column.name),
        reviewed_givens=literals(each for each, _ in reviewed),
        reviewed_values=literals(each for _, each in reviewed),
        exceptions=1 if dependency.vote else literal(exceptions),
        trust=literal(dependency.trust),
        vote=dependency.vote or 1,
    )
    blank = f"{column.sql} IS NULL"
    suggestion = (
        f"CASE WHEN dq_confidence >= {max(_CLEAR * dependency.trust, FLAGGED):.3f} THEN dq_expected END"
    )
    weights = (LESS_LIKELY, 1) if dependency.blames_given else (1, 0 if dependency.vote else LESS_LIKELY)
    # Where each of two columns determines the other, the earlier is mostly the code and the later its text.
    own = weights[0] * (1 if table.columns.index(column) > table.columns.index(given) else SECOND)
    where = f"{column.text} {'IS DISTINCT FROM' if _blanks_count(dependency) else '<>'} dq_expected"
    return Rule(
        kind="dependency",
        columns=[column, given],
        description=f"{given.name} determines {column.name}",
        problem=f"{column.name} does not go with its {given.name}",
        note=sentence(
            '{} {} {}, whose other rows have "{}"; in {} of rows the two go together',
            column,
            f"CASE WHEN {blank} THEN 'is blank for' ELSE 'does not go with' END",
            given,
            "dq_expected",
            literal(percent(1 - exceptions)),
        ),
        # A blank is wrong whichever of its group's values is right.
        confidence=f"greatest(dq_confidence, CASE WHEN {blank} THEN {_CLEAR * dependency.trust:.3f} END)",
        suspects=[
            Suspect(column, suggestion, own),
            Suspect(given, weight=f"CASE WHEN {blank} THEN 0 ELSE {weights[1]} END"),
        ],
        lookup=Lookup(given.text, [majorities(slice=each) for each in range(slices)]),
        where=where,
        has_kinds=dependency.vote is None,
    )


def _blanks_count(dependency: Dependency) -> bool:
    """Blanks are lost values if they are few, or if their groups nearly always have one."""
    blank = (dependency.column.raw == BLANK) & (dependency.given.codes >= 0)
    supplied = np.isin(dependency.given.codes[blank], dependency.given.codes[dependency.agrees])
    return bool(blank.mean() <= USUAL_SLIPS or supplied.mean() >= STRONG)
