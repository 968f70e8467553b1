"""Measure how well one column determines another, and judge whether the exceptions are mistakes.

Clean tables are full of dependencies that nearly hold: most of a doctor's patients are in one hospital. So
the exceptions count as mistakes only as far as mistakes are that frequent in this table, and as one of their
two cells does not fit the rest of its row.
"""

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
_EXEMPT_ROWS, _EXEMPT_GROUPS = 10, 3


@dataclass
class Dependency:
    """For each sampled row, `agrees` and `differs` say how it stands to its group's commonest value.

    Attributes:
        exceptions: The share of the rows that differ.
        exempt: A third column's value, whose rows go their own way, as one payer may have its own prices.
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
    exempt: tuple[Column, str] | None = None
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


def judge(table: Table, dependency: Dependency, slips: float) -> None:
    """Set its trust, given the share of a column that may be wrong in this table."""
    if _is_noise(dependency):
        slips += _NOISE
    elif dependency.strength < STRONG and not _are_slips(dependency):
        return
    fits = table.associations.fits(dependency.given, dependency.column, dependency.differs, dependency.agrees)
    dependency.trust = SUREST / (1 + (dependency.exceptions / slips) ** 3) * (1 - fits.honest**2)
    dependency.blames_given = fits.blames_given
    dependency.exempt = _exempt(table, dependency)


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


def _exempt(table: Table, dependency: Dependency) -> tuple[Column, str] | None:
    """A code that half of the exceptions have, and that nearly no agreeing row has."""
    differs = dependency.differs
    if differs.sum() < _EXEMPT_ROWS:
        return None
    for third in table.columns:
        if third.role in ("code", "flag") and third not in (dependency.given, dependency.column):
            code = np.bincount(third.codes[differs].clip(-1) + 1).argmax() - 1
            own = differs & (third.codes == code)
            is_most = own.sum() >= max(
                differs.sum() / 2, STRONG * np.sum((third.codes == code) & (differs | dependency.agrees))
            )
            if code >= 0 and is_most and len(np.unique(dependency.given.codes[own])) >= _EXEMPT_GROUPS:
                return third, third.texts[code]
    return None
