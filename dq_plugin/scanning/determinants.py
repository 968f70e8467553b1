"""Measure how well one column determines another, and judge whether the exceptions are mistakes.

Clean tables are full of dependencies that nearly hold: most of a doctor's patients are in one hospital. So
the exceptions count as mistakes only as far as mistakes are that frequent in this table, and as one of their
two cells does not fit the rest of its row.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rapidfuzz.distance import OSA

from dq_plugin.scanning.associations import LEAST_PAIRS
from dq_plugin.scanning.collisions import count_pairs
from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.sources import commonest
from dq_plugin.scanning.table import Table

STRONG = 0.8
"""The agreement beyond chance that a dependency needs, unless something else shows its exceptions wrong."""
SUREST = 0.95
USUAL_SLIPS = 0.04
"""The share of a column that may be wrong in a table that shows no other mistakes."""
_NOISE, _OWN = 0.12, 0.1
"""So much more may be wrong if under `_OWN` of the exceptions are their group's own."""
SEVERAL_VALUES = 6
"""In a column with fewer, all exceptions look alike."""
_CLOCKS, _LONG_GROUP = 3, 4
"""The dates that are tried as a group's order. In a shorter group, one mistake often looks like a change."""


@dataclass
class Dependency:
    """For each sampled row, `agrees` and `differs` say how it stands to its group's commonest value.

    Attributes:
        exceptions: The share of the rows that differ.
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


def measure(given: Column, column: Column) -> Dependency:
    known = (given.codes >= 0) & (column.codes >= 0)
    groups, values = given.codes[known], column.codes[known]
    sizes = np.bincount(groups)
    agrees, differs = np.zeros((2, len(known)), bool)
    differs[known] = values != commonest(groups, values, np.ones(len(groups)))
    agrees[known] = ~differs[known] & (sizes[groups] > 1)
    # A group's first row agrees with itself, so it is not counted.
    exceptions = float(differs.sum() / (sizes[sizes > 0] - 1).sum())
    by_chance = 1 - np.bincount(values).max() / len(values)
    return Dependency(
        given, column, agrees, differs, exceptions, float(1 - exceptions / max(by_chance, 1e-9))
    )


def judge(table: Table, dependency: Dependency, slips: float, others: Sequence[Dependency]) -> None:
    """Set its trust, given the share of a column that may be wrong in this table."""
    if _is_noise(dependency):
        slips += _NOISE
    elif dependency.strength < STRONG and not _are_slips(dependency):
        return
    if _are_changes(table, dependency):
        return
    given, column = dependency.given, dependency.column
    backed = _backed(dependency, given, others), _backed(dependency, column, others)
    fits = table.associations.fits(given, column, dependency.differs, dependency.agrees, backed)
    dependency.trust = SUREST / (1 + (dependency.exceptions / slips) ** 3) * (1 - fits.honest**2)
    dependency.blames_given = fits.blames_given


def _is_noise(dependency: Dependency) -> bool:
    """Whether the exceptions are alike in every group. Honest ones are its own, such as the next state."""
    groups, values = dependency.given.codes[dependency.differs], dependency.column.codes[dependency.differs]
    within = count_pairs(groups)
    if within < LEAST_PAIRS or len(np.unique(dependency.column.codes)) < SEVERAL_VALUES:
        return False
    chance = count_pairs(values) / count_pairs(0 * values)
    return count_pairs(groups * len(dependency.column.texts) + values) / within - chance < _OWN * (1 - chance)


def _are_slips(dependency: Dependency) -> bool:
    """Whether the exceptions are values that no group has, a letter from the commonest one.

    Where one value fills nearly all of a column, a few slips are as frequent as the other honest values.
    """
    column = dependency.column
    honest = np.bincount(column.codes[dependency.agrees], minlength=len(column.texts))
    usual, odd = column.texts[honest.argmax()], column.codes[dependency.differs]
    if honest.sum() - honest.max() < LEAST_PAIRS or not (usual.isalpha() and len(usual) > 1 and len(odd)):
        return False
    return bool(np.mean([not honest[x] and OSA.distance(column.texts[x], usual) == 1 for x in odd]) >= STRONG)


def _backed(dependency: Dependency, column: Column, others: Sequence[Dependency]) -> float:
    """The share of the exceptions in which better dependencies agree with this cell, and none differs."""
    better = [
        each
        for each in others
        if column in (each.given, each.column)
        and each.strength >= STRONG
        and each.exceptions < dependency.exceptions / 2
    ]
    agrees, differs = (np.any([getattr(each, x) for each in better], axis=0) for x in ("agrees", "differs"))
    judged = dependency.differs & (agrees | differs)
    return float(np.sum(judged & ~differs) / max(judged.sum(), dependency.differs.sum() / 2, 1))


def _are_changes(table: Table, dependency: Dependency) -> bool:
    """Whether a group's value changes once in time and then stays, as a rate does when a loan is repriced."""
    given, column = dependency.given.codes, dependency.column.codes
    mixed = np.flatnonzero(np.isin(given, given[dependency.differs]) & (column >= 0))
    for day in [each for each in table.dates() if each.role == "date"][:_CLOCKS]:
        rows = mixed[np.lexsort((day.numbers[mixed], given[mixed]))]
        switches = (np.diff(given[rows]) == 0) & (np.diff(column[rows]) != 0)
        is_long = np.bincount(given[rows]) >= _LONG_GROUP
        counts = np.bincount(given[rows][1:], switches, len(is_long))[is_long]
        if len(counts) >= _LONG_GROUP and np.mean(counts == 1) >= STRONG:
            return True
    return False
