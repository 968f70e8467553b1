"""Walk small trees by trying every split on every row, a vector of one-byte rows at a time.

A value is first replaced by its rank among its feature's thresholds. Each run of 255 thresholds makes a
*lane*, which holds the rank within that run in one byte. A category's lane holds its side of eight sets.
Leaves are numbered from left to right, and a row starts at leaf 0. The splits follow in preorder: a row that
is at a split's first leaf, and above its threshold, moves on to the first leaf of its right side.

A row's leaf is kept as a distance from the present split's first leaf, modulo 256. It is 0 for the rows at
that split, and past the split's leaves for all the others, so one maximum moves the former and no others.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dq_plugin.graph.trees import Forest
from dq_plugin.runtime.jit import Array, index, kernel
from dq_plugin.runtime.ranks import Ranks, rank_block
from dq_plugin.runtime.sets import Sets
from dq_plugin.runtime.vectors import BLOCK, follow_splits

MAX_LEAVES = 256
_RUN = 255


def plan_sweep(forest: Forest, sets: Sets, trees: Sequence[Array]) -> Any:
    """The tables that `sweep` needs for these trees, each of which is its nodes in preorder."""
    nodes = np.concatenate(trees)
    splits = nodes[nodes >= 0]
    features, is_set = forest.feature[splits], sets.starts[splits] >= 0
    ranks = Ranks(features, forest.threshold[splits])
    run, limit = np.divmod(ranks.of_thresholds, _RUN)
    packed, first_side, bit = sets.packed(splits[is_set], features[is_set])
    # A lane of ranks is a feature, its number among the ranked ones, its run's first rank, and NaN's byte.
    # A lane of sets is a feature, -1, the start of its packed sides, and its last position.
    keys = np.column_stack(
        [features, ranks.columns, run * _RUN, np.where(forest.missing_left[splits], 0, 255)]
    )
    keys[is_set, 1], keys[is_set, 2] = -1, first_side
    keys[is_set, 3] = [sets.sizes[feature] - 1 for feature in features[is_set]]
    lanes, lane = np.unique(keys, axis=0, return_inverse=True)
    mask = np.full(len(splits), 255)
    mask[is_set] = 1 << bit

    first_leaves = np.zeros(len(forest.left) + len(forest.value), dtype=np.int64)
    first_leaves[nodes] = np.concatenate([np.cumsum(tree < 0) - (tree < 0) for tree in trees])
    low, middle = first_leaves[splits], first_leaves[forest.right[splits]]
    # A root's first leaf is 0, so the shift after a tree's last split leaves the leaf's own number.
    shift = (np.append(low[1:], 0) - low) % MAX_LEAVES
    # Every byte is repeated four times: a word can be spread over a vector straight from memory.
    words = np.column_stack([mask, limit, middle - low, shift]) * 0x01010101
    steps = np.column_stack([lane.ravel() * BLOCK, words]).astype(np.uint32)
    return ranks.tables, lanes, packed, np.cumsum([0, *(len(tree) // 2 for tree in trees)]), steps


@kernel
def sweep(x: Array, features: Array, start: int, end: int, tables: Any, leaves: Array) -> None:
    """Find each tree's leaf for some rows. `features` has the row of `x` that holds each feature."""
    thresholds, lanes, packed, firsts, splits = tables
    ranks = np.empty(BLOCK, np.int32)
    memory = np.empty(len(lanes) * BLOCK + 64, np.uint8)
    # Aligned, or every vector would be read from two cache lines.
    cells = memory[-np.int64(memory.ctypes.data) & 63 :][: len(lanes) * BLOCK].reshape(len(lanes), BLOCK)
    for block in range(start, end, BLOCK):
        count, ranked = min(BLOCK, end - block), -1
        for lane in range(len(lanes)):
            source, column = index(features[lanes[lane, 0]]), lanes[lane, 1]
            if column < 0:
                first_side, last = index(lanes[lane, 2]), index(lanes[lane, 3])
                for i in range(count):
                    cells[lane, i] = packed[
                        first_side + min(index(np.int64(x[source, index(block + i)])), last)
                    ]
                continue
            if column != ranked:
                rank_block(x[source, block : block + count], thresholds, column, ranks)
                ranked = column
            first, missing = np.int32(lanes[lane, 2]), np.int32(lanes[lane, 3])
            for i in range(count):
                within = min(max(np.int32(ranks[i] - first), np.int32(0)), np.int32(_RUN))
                cells[lane, i] = missing if ranks[i] < 0 else within
        for tree in range(len(leaves)):
            size, place = firsts[tree + 1] - firsts[tree], tree * leaves.shape[1] + block - start
            follow_splits(cells, splits, firsts[tree], size, leaves, place)
