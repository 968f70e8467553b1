"""Splits on sets of categories, as the kernels take them.

A graph gives each set a column of its own, by `Graph.sides`, and a boosted model has thousands. The kernels
read one column of positions for each category instead, and look a row's side up where a split needs it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dq_plugin.graph.trees import Forest


@dataclass(frozen=True)
class Sets:
    """A split with a start of 0 or more sends a row right if `sides[start + cell]` is 1.

    Attributes:
        starts: For each split. It is -1 for one that compares a number.
        sizes: For each column of positions, how many there can be.
    """

    starts: NDArray[np.int64]
    sides: NDArray[np.uint8]
    sizes: Mapping[int, int]

    def packed(self, splits: NDArray[Any], columns: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        """These splits' sides, with eight sets of a column to a byte, and each split's start and bit."""
        tables = [np.zeros(0, np.uint8)]
        starts, bits = np.zeros((2, len(splits)), dtype=np.int64)
        for column, size in self.sizes.items():
            own, numbers = np.unique(self.starts[splits[columns == column]], return_inverse=True)
            starts[columns == column] = sum(map(len, tables)) + numbers // 8 * size
            bits[columns == column] = numbers % 8
            sides = self.sides[own[:, None] + np.arange(size)]
            tables.append(np.packbits(sides, axis=0, bitorder="little").ravel())
        return np.concatenate(tables), starts, bits


def narrowed(forest: Forest, tables: Sequence[NDArray[Any]] = ()) -> tuple[Forest, Sets]:
    """A forest whose last columns are rows of these tables, for a matrix that ends in their positions."""
    lengths, counts = np.array([table.shape for table in tables], dtype=int).reshape(-1, 2).T
    # A split reads each set, and so the last column.
    numbers = forest.feature.max() + 1 - counts.sum()
    columns = np.repeat(np.arange(numbers + len(tables)), [1] * numbers + list(counts))
    sizes = np.repeat(lengths, counts)
    starts = np.append(np.full(numbers, -1), sizes.cumsum() - sizes)[forest.feature]
    sides = np.concatenate([[], *(table.T.ravel() for table in tables)]).astype(np.uint8)
    forest = replace(
        forest, feature=columns[forest.feature], threshold=np.where(starts < 0, forest.threshold, 0)
    )
    return forest, Sets(starts, sides, dict(enumerate(lengths, numbers)))
