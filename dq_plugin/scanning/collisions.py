"""How many pairs of sampled rows are equal in some columns, and how many would be by chance."""

from collections.abc import Sequence

import numpy as np

from dq_plugin.scanning.columns import Column

_ENFORCED = 20
"""Chance gives a twentieth of what it should in less than one table of a million."""


def row_hashes(columns: Sequence[Column]) -> np.ndarray:
    """A number for each sampled row, the same for rows that are equal in the columns."""
    factors = np.random.default_rng(0).integers(2**62, size=len(columns)) * 2 + 1
    return np.asarray(sum(each.raw * factor for each, factor in zip(columns, factors, strict=True)))


def count_pairs(values: np.ndarray) -> float:
    """The pairs of equal values."""
    counts = np.unique(values, return_counts=True)[1]
    return float(np.sum(counts * (counts - 1.0)) / 2)


def equal_pairs(columns: Sequence[Column]) -> float:
    return count_pairs(row_hashes(columns))


def chance_pairs(rest: Sequence[Column], column: Column) -> float:
    """The pairs that would be equal in `rest` and in `column`, if that were independent of them."""
    n = len(column.raw)
    return equal_pairs(rest) * equal_pairs([column]) / max(n * (n - 1) / 2, 1)


def is_enforced(found: float, by_chance: float) -> bool:
    """Whether so few pairs are equal that something must be keeping them apart, as a key does."""
    return by_chance >= _ENFORCED * (found + 1)
