"""Two codes that are each common, but occur together in one row alone.

This is for a column that narrows another down without determining it: a region lies in two or three states.
Honest combinations that occur once come with a fair number that occur twice, and mistakes do not.
"""

from collections.abc import Iterator

import numpy as np

from dq_plugin.db.quoting import literal
from dq_plugin.db.sqlfiles import query
from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.rules import FLAGGED, LESS_LIKELY, Lookup, Rule, Suspect, sentence
from dq_plugin.scanning.table import ROWS, Table

_NARROWS = 0.4
"""The least strength at which one column leaves the other only a few values."""
_GROUP_ROWS = 30
"""A code with fewer rows has not yet shown all that goes with it."""
_ONCE_FOR_TWICE = 2, 6
"""The least and most honest combinations that occur once for each that occurs twice, as the tail is steep."""
_MOST_SHARE, _SUREST = 0.02, 0.85
"""Where more rows are alone in their combination, that is normal."""


def learn(table: Table) -> Iterator[Rule]:
    codes = [each for each in table.columns if each.role in ("code", "entity")]
    strengths = table.associations.strengths
    taken: set[frozenset[Column]] = set()
    for column in (each for each in codes if not each.is_derived):
        given = max(codes, key=lambda each: strengths.get(each, {}).get(column, 0))
        if strengths.get(given, {}).get(column, 0) < _NARROWS or frozenset((given, column)) in taken:
            continue
        known = (given.codes >= 0) & (column.codes >= 0)
        known[known] = np.bincount(given.codes[known])[given.codes[known]] >= _GROUP_ROWS
        pairs = np.where(known, given.codes * len(column.texts) + column.codes, -1)
        _, pair, counts = np.unique(pairs, return_inverse=True, return_counts=True)
        alone = known & (counts[pair] == 1)
        twice, thrice = (np.sum(counts == n) + 1 for n in (2, 3))
        honest = twice * np.clip(2 * twice / thrice, *_ONCE_FOR_TWICE)
        sure = _SUREST * (1 - honest / max(alone.sum(), 1))
        if sure >= FLAGGED and alone.sum() <= _MOST_SHARE * known.sum():
            taken.add(frozenset((given, column)))
            blames_given = table.associations.fits(given, column, alone, known & ~alone).blames_given
            yield _rule(table, given, column, float(sure), blames_given=blames_given)


def _rule(table: Table, given: Column, column: Column, confidence: float, *, blames_given: bool) -> Rule:
    # In a table that is larger than the sample, mistakes meet more often by chance.
    accepted = query(
        "scanning/combinations",
        rows=ROWS,
        given=given.text,
        value=column.text,
        least=literal(2 * table.unsampled**0.5),
        group_rows=_GROUP_ROWS * round(table.unsampled),
    )
    weights = (LESS_LIKELY, 1) if blames_given else (1, LESS_LIKELY)
    return Rule(
        kind="combination",
        columns=[column, given],
        description=f"{column.name} is one of those that go with its {given.name}",
        problem=f"{column.name} does not go with its {given.name}",
        note=sentence(
            "{} does not go with {}, whose other rows have {}", column, given, "left(dq_expected, 80)"
        ),
        confidence=confidence,
        suspects=[Suspect(column, weight=weights[0]), Suspect(given, weight=weights[1])],
        lookup=Lookup(given.text, [accepted]),
        where=f"NOT list_contains(dq_expected::VARCHAR[], {column.text})",
        most_share=2 * _MOST_SHARE,
    )
