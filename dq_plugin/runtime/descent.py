"""Walk each row down a large tree, a whole batch abreast so that the cache misses overlap.

A value is compared as a *key*: an integer in the same order, with NaN at the end that its split sends it to.
A leaf leads to itself, so no branch depends on the data.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dq_plugin.graph.trees import Forest
from dq_plugin.runtime.jit import Array, index, kernel
from dq_plugin.runtime.sets import Sets

ROWS = 2048
"""So many rows go down a tree before the next tree's turn: all that DuckDB hands over at a time."""

_STRIDE = ROWS + 8
"""From one lane of keys to the next. With a power of two, a row's keys would share one set of the cache."""

_STEPS = 3
"""Rows take so many steps before those at a leaf are set aside, which costs as much as one or two."""

_NODE = np.dtype([("limit", "i8"), ("child", "u4"), ("lane", "u4")])
"""A split's threshold as a key, its left child, which the right one follows, and where its lane starts.
A split on a set has the set's start as its limit. A leaf has its number, and lane 0, which is below all."""

NODES_PER_LINE = 64 // _NODE.itemsize

_LOWEST, _HIGHEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max
_POSITION, _NAN_LEFT, _NAN_RIGHT = range(3)


def plan_descent(forest: Forest, sets: Sets, trees: Sequence[Array]) -> tuple[Any, Array]:
    """The tables that `descend` needs for trees in preorder, and each node's place in them."""
    every = np.concatenate(trees)
    splits, leaves = every[every >= 0], every[every < 0]
    children = np.column_stack([forest.left[splits], forest.right[splits]]).ravel()
    places = np.zeros(len(forest.left) + len(forest.value), dtype=np.uint32)
    places[np.append([tree[0] for tree in trees], children)] = np.arange(len(every))

    is_set = sets.starts[splits] >= 0
    kinds = np.where(is_set, _POSITION, np.where(forest.missing_left[splits], _NAN_LEFT, _NAN_RIGHT))
    width = forest.feature.max() + 1
    lanes, lane = np.unique(kinds * width + forest.feature[splits], return_inverse=True)
    limits = np.empty(len(splits), np.int64)
    _find_keys(forest.threshold[splits], _NAN_LEFT, limits)
    nodes = np.zeros(len(every), _NODE)
    nodes["limit"][places[splits]] = np.where(is_set, sets.starts[splits], limits)
    nodes["child"][places[splits]] = places[forest.left[splits]]
    nodes["lane"][places[splits]] = (lane + 1) * _STRIDE
    nodes["limit"][places[leaves]] = np.concatenate([np.arange(len(tree) // 2 + 1) for tree in trees])
    nodes["child"][places[leaves]] = places[leaves]
    sets_end = index(np.sum(lanes < width) * _STRIDE)
    return (nodes, np.column_stack(np.divmod(lanes, width)), sets.sides, sets_end), places


@kernel
def _find_keys(values: Array, kind: int, keys: Array) -> None:
    for i in range(len(values)):
        # Adding 0 turns -0 into 0.
        bits = np.float64(values[i] + 0.0).view(np.int64)
        key = np.int64(values[i]) if kind == _POSITION else bits ^ (bits >> 63 & _HIGHEST)
        keys[i] = (_HIGHEST if kind == _NAN_RIGHT else _LOWEST) if np.isnan(values[i]) else key


@kernel
def lanes_of_keys(x: Array, features: Array, start: int, end: int, tables: Any) -> Array:
    """The keys of some rows. `features` has the row of `x` that holds each feature."""
    lanes = tables[1]
    keys = np.empty((len(lanes) + 1) * _STRIDE, np.int64)
    keys[:_STRIDE] = _LOWEST
    for lane in range(len(lanes)):
        _find_keys(x[features[lanes[lane, 1]], start:end], lanes[lane, 0], keys[(lane + 1) * _STRIDE :])
    return keys


@kernel
def descend(keys: Array, tables: Any, at: Array, leaves: Array) -> None:
    """Take rows from the nodes that they are `at`, which is overwritten, to the numbers of their leaves."""
    nodes, _, sides, sets_end = tables
    rows, left = np.arange(len(at), dtype=np.uint32), len(at)
    goes_on = np.empty(left, np.uint8)
    while left:
        for _ in range(_STEPS):
            for i in range(left):
                node = nodes[at[i]]
                key = keys[index(node.lane) + rows[i]]
                if sets_end and index(node.lane - _STRIDE) < sets_end:
                    at[i] = node.child + sides[min(index(node.limit + key), index(len(sides) - 1))]
                else:
                    at[i] = node.child + (key > node.limit)
        for i in range(left):
            node = nodes[at[i]]
            leaves[rows[i]], goes_on[i] = node.limit, node.lane != 0
        # In a loop of its own, or each row would wait for the last one's node to know where to go.
        kept = index(0)
        for i in range(left):
            at[kept], rows[kept] = at[i], rows[i]
            kept += goes_on[i]
        left = int(np.int64(kept))
