"""Score small trees by trying every split on every row, a vector of one-byte rows at a time.

A value is first replaced by its rank among its feature's thresholds. Each run of 255 thresholds makes a
*lane*, which holds the rank within that run in one byte. Leaves are numbered from left to right, and a row
starts at leaf 0. The splits follow in preorder: a row that is at a split's first leaf, and above its
threshold, moves on to the first leaf of its right side.

A row's leaf is kept as a distance from the present split's first leaf, modulo 256. It is 0 for the rows at
that split, and past the split's leaves for all the others, so one maximum moves the former and no others.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dq_plugin.graph.trees import Forest
from dq_plugin.runtime.jit import Array, index, kernel
from dq_plugin.runtime.ranks import Ranks, rank_block
from dq_plugin.runtime.sets import Sets
from dq_plugin.runtime.vectors import BLOCK, follow_splits

MAX_LEAVES = 256
_RUN = 255


def sweep(forest: Forest, sets: Sets, trees: Sequence[Array]) -> Callable[[Array, Array], None]:
    """A function that adds the leaves which the rows reach to their sums."""
    nodes = np.concatenate(trees)
    splits, values = nodes[nodes >= 0], forest.value[~nodes[nodes < 0]]
    # With every position for a threshold, a position is its own rank.
    features = [forest.feature[splits], *(np.full(size, column) for column, size in sets.sizes.items())]
    thresholds = [forest.threshold[splits], *map(np.arange, sets.sizes.values())]
    ranks = Ranks(np.concatenate(features), np.concatenate(thresholds))
    run, limit = np.divmod(ranks.of_thresholds[: len(splits)], _RUN)
    # A lane is a ranked feature, the first rank of a run, the byte that stands for NaN, and a set's start.
    missing = np.where(forest.missing_left[splits], 0, 255)
    keys = np.column_stack([ranks.columns[: len(splits)], run * _RUN, missing, sets.starts[splits]])
    lanes, lane = np.unique(keys, axis=0, return_inverse=True)

    first_leaves = np.zeros(len(forest.left) + len(forest.value), dtype=np.int64)
    first_leaves[nodes] = np.concatenate([np.cumsum(tree < 0) - (tree < 0) for tree in trees])
    low, middle = first_leaves[splits], first_leaves[forest.right[splits]]
    # A root's first leaf is 0, so the shift after a tree's last split leaves the leaf's own number.
    shift = (np.append(low[1:], 0) - low) % MAX_LEAVES
    # Every byte is repeated four times: a word can be spread over a vector straight from memory.
    words = np.column_stack([limit, middle - low, shift]) * 0x01010101
    steps = np.column_stack([lane.ravel() * BLOCK, words]).astype(np.uint32)
    sizes = np.array([(len(tree) // 2, forest.target[~tree[-1]]) for tree in trees])
    return lambda x, sums: _sweep(x, ranks.tables, lanes, sets.sides, sizes, steps, values, sums)


@kernel
def _sweep(
    x: Array, tables: Any, lanes: Array, sides: Array, trees: Array, splits: Array, values: Array, sums: Array
) -> None:
    ranks = np.zeros((len(tables[0]), BLOCK), np.int32)
    memory = np.empty(len(lanes) * BLOCK + 64, np.uint8)
    # Aligned, or every vector would be read from two cache lines.
    cells = memory[-np.int64(memory.ctypes.data) & 63 :][: len(lanes) * BLOCK].reshape(len(lanes), BLOCK)
    leaves = np.empty(BLOCK, np.uint8)
    totals = np.empty((len(sums), BLOCK))
    for start in range(0, len(x), BLOCK):
        count = min(BLOCK, len(x) - start)
        rank_block(x[start : start + count], tables, ranks)
        for lane in range(len(lanes)):
            column, first, missing = lanes[lane, 0], np.int32(lanes[lane, 1]), np.int32(lanes[lane, 2])
            first_side = lanes[lane, 3]
            if first_side >= 0:
                for i in range(BLOCK):
                    cells[lane, i] = sides[index(first_side + ranks[index(column), i])]
                continue
            for i in range(BLOCK):
                rank = ranks[index(column), i]
                within = min(max(np.int32(rank - first), np.int32(0)), np.int32(_RUN))
                cells[lane, i] = missing if rank < 0 else within

        totals[:] = 0.0
        first_split = 0
        for tree in range(len(trees)):
            size, target = trees[tree, 0], index(trees[tree, 1])
            follow_splits(cells, splits, first_split, size, leaves)
            first_leaf = index(first_split + tree)
            for i in range(BLOCK):
                totals[target, i] += values[first_leaf + leaves[i]]
            first_split += size
        for target in range(len(sums)):
            for i in range(count):
                sums[target, index(start + i)] += totals[target, i]
