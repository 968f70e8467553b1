"""Score a forest in numba: its small trees by sweeping, and its large ones by descent."""

from collections.abc import Callable

import numpy as np

from dq_plugin.graph.trees import Forest
from dq_plugin.runtime.descent import Descent
from dq_plugin.runtime.jit import Array, index, kernel
from dq_plugin.runtime.sweep import MAX_LEAVES, Sweep


def forest_kernel(forest: Forest) -> Callable[[Array], Array]:
    """A function from a matrix of features to the sum of the leaves for each target."""
    small: list[Array] = []
    large: list[Array] = []
    for tree in _in_preorder(forest.roots, forest.left, forest.right):
        has_one_target = len(set(forest.target[~tree[tree < 0]])) == 1
        (small if len(tree) < 2 * MAX_LEAVES and has_one_target else large).append(tree)
    scorers = [scorer(forest, trees) for scorer, trees in ((Sweep, small), (Descent, large)) if trees]

    def score(x: Array) -> Array:
        # One kind of array, so that numba compiles once.
        x = np.ascontiguousarray(x).view()
        x.flags.writeable = False
        sums = np.zeros((forest.width, len(x)))
        for scorer in scorers:
            scorer.add(x, sums)
        return sums.T

    return score


def _in_preorder(roots: Array, left: Array, right: Array) -> list[Array]:
    """Each tree's nodes, in Forest's numbering, with a split before its left and then its right subtree."""
    nodes = np.empty(2 * len(left) + len(roots), dtype=np.int64)
    ends = np.empty(len(roots), dtype=np.int64)
    _walk(roots, left, right, nodes, ends, np.empty_like(nodes))
    return np.split(nodes[: ends[-1]], ends[:-1])


@kernel
def _walk(roots: Array, left: Array, right: Array, nodes: Array, ends: Array, pending: Array) -> None:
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
