"""Score a forest in numba: by sweeping if its trees are small, or else by descent."""

from collections.abc import Callable, Sequence

import numpy as np

from dq_plugin.graph.trees import Forest
from dq_plugin.runtime.descent import descent
from dq_plugin.runtime.jit import Array, index, kernel
from dq_plugin.runtime.sets import narrowed
from dq_plugin.runtime.sweep import MAX_LEAVES, sweep


def forest_kernel(forest: Forest, tables: Sequence[Array] = ()) -> Callable[[Array], Array]:
    """A function from a matrix of features to the sum of the leaves for each target. See `narrowed`."""
    forest, sets = narrowed(forest, tables)
    trees = np.split(*_in_preorder(forest.roots, forest.left, forest.right))[:-1]
    # One kernel takes all the trees, and so adds them in their order, as onnxruntime does.
    are_small = all(len(x) < 2 * MAX_LEAVES and len(set(forest.target[~x[x < 0]])) == 1 for x in trees)
    scorer = (sweep if are_small else descent)(forest, sets, trees)

    def score(x: Array) -> Array:
        # One kind of array, so that numba compiles once.
        x = np.ascontiguousarray(x).view()
        x.flags.writeable = False
        sums = np.zeros((forest.width, len(x)))
        scorer(x, sums)
        return sums.T

    return score


@kernel
def _in_preorder(roots: Array, left: Array, right: Array) -> tuple[Array, Array]:
    """All the nodes, with a split before its left and then its right subtree, and where each tree ends."""
    nodes, ends = np.empty(2 * len(left) + len(roots), np.int64), np.empty(len(roots), np.int64)
    pending = np.empty_like(nodes)
    count = 0
    for tree in range(len(roots)):
        pending[0], waiting = roots[tree], 1
        while waiting:
            waiting -= 1
            node = nodes[count] = pending[waiting]
            count += 1
            if node >= 0:
                pending[waiting], pending[waiting + 1] = right[index(node)], left[index(node)]
                waiting += 2
        ends[tree] = count
    return nodes, ends
