"""One column determines another, as a postcode does its town. A group's commonest value is the right one.

Clean tables are full of dependencies that nearly hold: most of a doctor's patients are in one hospital. So
the exceptions count as mistakes only as far as mistakes are that frequent in this table, and as one of their
two cells does not fit the rest of its row.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dq_plugin.db.quoting import literal, literals
from dq_plugin.db.sqlfiles import query
from dq_plugin.scanning.associations import LEAST_PAIRS, Associations
from dq_plugin.scanning.collisions import count_pairs
from dq_plugin.scanning.columns import BLANK, Column
from dq_plugin.scanning.rules import FLAGGED, SECOND, Lookup, Rule, Suspect, percent, sentence
from dq_plugin.scanning.sources import commonest, weigh_sources
from dq_plugin.scanning.table import ROWS, Table

_STRONG, _WEAK = 0.8, 0.35
"""Agreement beyond chance. A weak dependency counts only where unreliable sources explain its exceptions."""
_TRIED, _KEPT = 5, 2
"""The determinants of a column that are measured, and that become rules."""
_USUAL_SLIPS = 0.04
"""The share of a column that may be wrong in a table that shows no other mistakes."""
_NOISE, _OWN, _SEVERAL_VALUES = 0.12, 0.1, 6
"""So much more may be wrong if under `_OWN` of the exceptions are their group's own. That takes
`_SEVERAL_VALUES` in the column to tell."""
_SUREST, _LISTED = 0.95, 0.4
_CLEAR = 0.78
"""The commonest value is suggested if it is this sure: two votes against one are."""
_OTHER_WEIGHT = 0.6
"""Of the less likely cell. Two dependants that disagree with a key outweigh it, and one does not."""


@dataclass
class _Dependency:
    """For each sampled row, `agrees` and `differs` say how it stands to its group's commonest value.

    Attributes:
        trust: How likely it is that an exception is a mistake.
        blames_given: Whether that is in the determinant.
        vote: SQL for the weight of a row, if its source counts.
    """

    given: Column
    column: Column
    agrees: np.ndarray
    differs: np.ndarray
    exceptions: float
    strength: float
    trust: float = 0
    blames_given: bool = False
    vote: str | None = None


def learn(table: Table) -> Iterator[Rule]:
    associations = table.associations
    found = {
        column: [_measure(x, column) for x in givens] for column, givens in _likeliest(associations).items()
    }
    # The median, as a unit in every cell of one column says nothing of the others.
    slips = _USUAL_SLIPS + float(np.median([np.mean(each.codes != each.raw) for each in table.columns]))
    by_given = defaultdict(list)
    for dependency in (x for each in found.values() for x in each if x.strength >= _WEAK):
        _judge(dependency, associations, slips)
        by_given[dependency.given].append(dependency)
    for given, each in by_given.items():
        each = [x for x in each if len(x.column.texts) >= _SEVERAL_VALUES]
        if given.role != "date" and (vote := weigh_sources(table, given, [x.column for x in each])):
            for dependency in each:
                dependency.trust, dependency.blames_given, dependency.vote = _SUREST, False, vote
    for each in found.values():
        each.sort(key=lambda x: -x.trust * (x.agrees | x.differs).sum())
        for dependency in (x for x in each[:_KEPT] if x.trust >= _LISTED):
            dependency.column.is_derived |= not dependency.given.is_derived
            yield _rule(table, dependency)


def _likeliest(associations: Associations) -> dict[Column, list[Column]]:
    scores = defaultdict(list)
    for given, strengths in associations.strengths.items():
        for column, strength in strengths.items():
            # Two rows agree if both are right.
            if strength >= _WEAK**2 and not given.family == column.family == "date":
                scores[column].append((strength, given))
    return {
        column: [x for _, x in sorted(each, key=lambda x: -x[0])[:_TRIED]] for column, each in scores.items()
    }


def _measure(given: Column, column: Column) -> _Dependency:
    known = (given.codes >= 0) & (column.codes >= 0)
    groups, values = given.codes[known], column.codes[known]
    sizes = np.bincount(groups)
    agrees, differs = np.zeros((2, len(known)), bool)
    differs[known] = values != commonest(groups, values, np.ones(len(groups)))
    agrees[known] = ~differs[known] & (sizes[groups] > 1)
    # A group's first row agrees with itself, so it is not counted.
    exceptions = float(differs.sum() / (sizes[sizes > 0] - 1).sum())
    by_chance = 1 - np.bincount(values).max() / len(values)
    return _Dependency(given, column, agrees, differs, exceptions, 1 - exceptions / max(by_chance, 1e-9))


def _judge(dependency: _Dependency, associations: Associations, slips: float) -> None:
    if _is_noise(dependency):
        slips += _NOISE
    elif dependency.strength < _STRONG:
        return
    fits = associations.fits(dependency.given, dependency.column, dependency.differs, dependency.agrees)
    dependency.trust = _SUREST / (1 + (dependency.exceptions / slips) ** 3) * (1 - fits.honest**2)
    dependency.blames_given = fits.blames_given


def _is_noise(dependency: _Dependency) -> bool:
    """Whether the exceptions are alike in every group. Honest ones are its own, such as the next state."""
    groups, values = dependency.given.codes[dependency.differs], dependency.column.codes[dependency.differs]
    within = count_pairs(groups)
    if within < LEAST_PAIRS or len(np.unique(dependency.column.codes)) < _SEVERAL_VALUES:
        return False
    chance = count_pairs(values) / count_pairs(0 * values)
    return count_pairs(groups * len(dependency.column.texts) + values) / within - chance < _OWN * (1 - chance)


def _rule(table: Table, dependency: _Dependency) -> Rule:
    given, column, exceptions = dependency.given, dependency.column, dependency.exceptions
    reviewed = [
        (row[given.name], row[column.name])
        for row in table.reviewed
        if {given.name, column.name} <= row.keys()
    ]
    majorities = query(
        "scanning/majorities",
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
    weights = (_OTHER_WEIGHT, 1) if dependency.blames_given else (1, 0 if dependency.vote else _OTHER_WEIGHT)
    # Where each of two columns determines the other, the earlier is mostly the code and the later its text.
    own = weights[0] * (1 if table.columns.index(column) > table.columns.index(given) else SECOND)
    return Rule(
        kind="dependency",
        columns=[column, given],
        description=f"{given.name} determines {column.name}",
        problem=f"{column.name} differs from that of other rows with the same {given.name}",
        note=sentence(
            '{} {} other rows with {} have "{}"; in {} of rows the two go together',
            column,
            f"CASE WHEN {blank} THEN 'is blank, but' ELSE 'stands out, as' END",
            given,
            "dq_expected",
            literal(percent(1 - exceptions)),
        ),
        confidence="dq_confidence",
        suspects=[
            Suspect(column, suggestion, own),
            Suspect(given, weight=f"CASE WHEN {blank} THEN 0 ELSE {weights[1]} END"),
        ],
        lookup=Lookup(given.text, majorities),
        where=f"{column.text} {'IS DISTINCT FROM' if _blanks_count(dependency) else '<>'} dq_expected",
    )


def _blanks_count(dependency: _Dependency) -> bool:
    """Blanks are lost values if they are few, or if their groups nearly always have one."""
    blank = (dependency.column.raw == BLANK) & (dependency.given.codes >= 0)
    supplied = np.isin(dependency.given.codes[blank], dependency.given.codes[dependency.agrees])
    return bool(blank.mean() <= _USUAL_SLIPS or supplied.mean() >= _STRONG)
