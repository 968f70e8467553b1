"""Score a forest in numba. Small trees, and the tops of large ones, are swept. Rows descend from there.

Each target's leaves are added in the order of the trees, as in onnxruntime, so the sums equal its own.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dq_plugin.graph.trees import Forest
from dq_plugin.runtime.descent import NODES_PER_LINE, ROWS, descend, lanes_of_keys, plan_descent
from dq_plugin.runtime.jit import Array, index, kernel
from dq_plugin.runtime.sets import Sets, narrowed
from dq_plugin.runtime.sweep import MAX_LEAVES, plan_sweep, sweep
from dq_plugin.runtime.vectors import BLOCK, FEW_LEAVES, add_few_leaves, prefetch


def forest_kernel(forest: Forest, tables: Sequence[Array] = ()) -> Callable[[Array, Array, Array, int], None]:
    """A function of the registers, those of the features and of the sums, and the number of rows.

    `narrowed` says what the `tables` are.
    """
    forest, sets = narrowed(forest, tables)
    trees, terms, values = _terms(forest, sets)
    if max(map(len, trees)) < 2 * MAX_LEAVES:
        small = plan_sweep(forest, sets, trees), terms[np.argsort(terms[:, 1], kind="stable")], values
        return partial(_score_small, *small)

    descent, places = plan_descent(forest, sets, trees)
    tops = _tops(forest, trees)
    pruned = _in_preorder(tops)
    exits = np.zeros((len(trees), MAX_LEAVES), np.uint32)
    for row, tree in zip(exits, pruned, strict=True):
        row[: len(tree) // 2 + 1] = places[tops.value[~tree[tree < 0]].astype(int)]
    firsts = places[forest.left[tops.roots]]
    large = plan_sweep(tops, sets, pruned), exits, descent, firsts, terms, values
    return partial(_score_large, *large)


def _terms(forest: Forest, sets: Sets) -> tuple[list[Array], Array, Array]:
    """The trees to walk, the terms of the sums, and the leaves' values.

    A term is a walk, a target and the place of its first value. A classifier repeats each tree for each
    class, and such neighbours share one walk.
    """
    trees: list[Array] = []
    terms, values, count = [], [], 0
    for tree in _in_preorder(forest):
        if not trees or not all(
            map(np.array_equal, _shape(forest, sets, tree), _shape(forest, sets, trees[-1]))
        ):
            trees.append(tree)
        leaves = ~tree[tree < 0]
        for target in np.flatnonzero(np.bincount(forest.target[leaves])):
            terms.append((len(trees) - 1, target, count))
            values.append(np.where(forest.target[leaves] == target, forest.value[leaves], 0.0))
            count += len(leaves)
    # `add_few_leaves` reads a whole table, however few leaves the last tree has.
    return trees, np.array(terms, dtype=np.uint64), np.concatenate([*values, np.zeros(FEW_LEAVES)])


def _shape(forest: Forest, sets: Sets, tree: Array) -> Iterator[Array]:
    yield tree < 0
    for field in (forest.feature, forest.threshold, forest.missing_left, sets.starts):
        yield field[tree[tree >= 0]]


def _tops(forest: Forest, trees: Sequence[Array]) -> Forest:
    """Each tree's splits with the most leaves below them. A leaf's value is the node that it stands for."""
    sizes = _leaves_below(np.concatenate(trees), forest.left, forest.right)
    is_top = np.zeros(len(forest.left) + len(forest.value), dtype=bool)
    for splits in (tree[tree >= 0] for tree in trees):
        is_top[splits[np.argsort(-sizes[splits])[: MAX_LEAVES - 1]]] = True
    count = len(forest.left)
    children = np.concatenate([forest.left, forest.right])
    left, right = np.split(np.where(is_top[children], children, ~np.arange(2 * count)), 2)
    return replace(
        forest, roots=np.array([tree[0] for tree in trees]), left=left, right=right, value=children * 1.0
    )


def _in_preorder(forest: Forest) -> list[Array]:
    """Each tree's nodes, with a split before its left and then its right subtree."""
    return np.split(*_list_nodes(forest.roots, forest.left, forest.right))[:-1]


@kernel
def _list_nodes(roots: Array, left: Array, right: Array) -> tuple[Array, Array]:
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


@kernel
def _leaves_below(preorder: Array, left: Array, right: Array) -> Array:
    sizes = np.empty(len(left), np.int64)
    for node in preorder[::-1]:
        if node >= 0:
            a, b = left[node], right[node]
            sizes[node] = (sizes[a] if a >= 0 else 1) + (sizes[b] if b >= 0 else 1)
    return sizes


@kernel
def _score_small(
    tables: Any, terms: Array, values: Array, r: Array, features: Array, sums: Array, rows: int
) -> None:
    firsts = tables[3]
    leaves = np.empty((len(firsts) - 1, BLOCK), np.uint8)
    for out in sums:
        r[out, :rows] = 0.0
    for start in range(0, rows, BLOCK):
        count = min(BLOCK, rows - start)
        sweep(r, features, start, start + count, tables, leaves)
        term = 0
        while term < len(terms):
            out, a, first_a = sums[terms[term, 1]], terms[term, 0], terms[term, 2]
            is_few = count == BLOCK and firsts[a + index(1)] - firsts[a] < FEW_LEAVES
            if is_few and add_few_leaves(values, first_a, leaves, a, r[out, start:]):
                term += 1
            # Four terms at a time spare three loads and stores of the sum.
            elif term + 3 < len(terms) and terms[term + 3, 1] == terms[term, 1]:
                b, c, d = terms[term + 1, 0], terms[term + 2, 0], terms[term + 3, 0]
                first_b, first_c, first_d = terms[term + 1, 2], terms[term + 2, 2], terms[term + 3, 2]
                for i in range(count):
                    total = r[out, index(start + i)] + values[first_a + leaves[a, i]]
                    total = total + values[first_b + leaves[b, i]] + values[first_c + leaves[c, i]]
                    r[out, index(start + i)] = total + values[first_d + leaves[d, i]]
                term += 4
            else:
                for i in range(count):
                    r[out, index(start + i)] += values[first_a + leaves[a, i]]
                term += 1


@kernel
def _score_large(
    tops: Any,
    exits: Array,
    descent: Any,
    firsts: Array,
    terms: Array,
    values: Array,
    r: Array,
    features: Array,
    sums: Array,
    rows: int,
) -> None:
    reached = np.empty((len(exits), ROWS), np.uint8)
    at, leaves = np.empty(ROWS, np.uint32), np.empty(ROWS, np.uint32)
    for out in sums:
        r[out, :rows] = 0.0
    for start in range(0, rows, ROWS):
        count = min(ROWS, rows - start)
        sweep(r, features, start, start + count, tops, reached)
        keys = lanes_of_keys(r, features, start, start + count, descent)
        for term in range(len(terms)):
            tree, out, first = terms[term, 0], sums[terms[term, 1]], terms[term, 2]
            if term == 0 or tree != terms[term - 1, 0]:
                for i in range(count):
                    at[i] = exits[tree, reached[tree, i]]
                    # A batch visits most lines of a tree, and reading them in order is much quicker.
                    prefetch(descent[0], firsts[tree] + NODES_PER_LINE * i)
                descend(keys, descent, at[:count], leaves)
            for i in range(count):
                r[out, index(start + i)] += values[first + leaves[i]]
