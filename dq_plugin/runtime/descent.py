"""Score large trees by walking each row down, many rows abreast so that the cache misses overlap."""

from collections.abc import Callable, Sequence

import numpy as np

from dq_plugin.graph.trees import Forest
from dq_plugin.runtime.jit import Array, index, kernel
from dq_plugin.runtime.sets import Sets

_NODE = np.dtype([("number", "f8"), ("child", "u4"), ("column", "u2"), ("missing_right", "u2")], align=True)
"""A split's threshold, its column, and its left child, which the right one follows. A leaf has its value,
its target, and the child 0. A split on a set has its start, and `_SET` for `missing_right`."""

_SET = 2
_BLOCK = 512


def descent(forest: Forest, sets: Sets, trees: Sequence[Array]) -> Callable[[Array, Array], None]:
    """A function that adds the leaves which the rows reach to their sums."""
    roots = np.array([tree[0] for tree in trees])
    splits = np.concatenate([tree[tree >= 0] for tree in trees])
    first_child = np.zeros(len(forest.left), dtype=np.int64)
    first_child[splits] = len(roots) + 2 * np.arange(len(splits))
    layout = np.concatenate([roots, np.column_stack([forest.left[splits], forest.right[splits]]).ravel()])
    is_split, split, leaf = layout >= 0, np.maximum(layout, 0), np.maximum(~layout, 0)
    nodes = np.empty(len(layout), dtype=_NODE)
    nodes["number"] = np.where(is_split, forest.threshold[split], forest.value[leaf])
    nodes["column"] = np.where(is_split, forest.feature[split], forest.target[leaf])
    nodes["missing_right"] = ~forest.missing_left[split]
    nodes["child"] = np.where(is_split, first_child[split], 0)
    is_set = is_split & (sets.starts[split] >= 0)
    nodes["number"][is_set], nodes["missing_right"][is_set] = sets.starts[split[is_set]], _SET
    # Without sets, numba compiles a kernel that does not ask for them.
    sides = sets.sides if is_set.any() else None
    return lambda x, sums: _descend(x, nodes, sides, len(roots), sums)


@kernel
def _descend(x: Array, nodes: Array, sides: Array | None, trees: int, sums: Array) -> None:
    at, walking = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK, np.uint32)
    for start in range(0, len(x), _BLOCK):
        block = x[start : start + _BLOCK]
        for tree in range(trees):
            left = len(block)
            for i in range(left):
                at[i], walking[i] = tree, i
            while left:
                # One step for each row. No branch depends on the data: finished rows are just not kept.
                kept = 0
                for i in range(left):
                    row = walking[i]
                    node = nodes[at[row]]
                    cell = block[row, node.column]
                    child = node.child + ((cell > node.number) | (np.isnan(cell) & node.missing_right))
                    if sides is not None and node.missing_right == _SET:
                        child = node.child + sides[index(node.number + cell)]
                    at[row], walking[index(kept)] = child, row
                    kept += nodes[index(child)].child != 0
                left = kept
            for i in range(len(block)):
                leaf = nodes[at[i]]
                sums[leaf.column, index(start + i)] += leaf.number
