"""Exact path-dependent SHAP values of a forest, in time that is linear in its splits.

Let each feature be known with probability `t`. A row then goes left at a split with a probability that is
`share + pull * t / (t + reach * (1 - t))`, where

- `share` is that of the training rows which went left;
- `reach` is the product of the shares on the way down, at the earlier splits of the same feature;
- `pull` is `1 - share` if the row's own value goes left, `-share` if it goes right, and 0 if it has already
  left the path at one of those earlier splits.

A feature's SHAP value is the integral, over `t` from 0 to 1, of the tree's slope in that feature's own
probability (Owen's multilinear extension). The slope is a polynomial, of a degree below the number of
features on a path, so Gauss-Legendre quadrature at half as many points is exact. One walk down and up the
tree gives every feature's slope. It needs no table, and memory only for the levels of one path.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial.legendre import leggauss

from dq_plugin.graph.trees import Forest
from dq_plugin.runtime.jit import Array, index, kernel
from dq_plugin.runtime.sets import Sets

_BLOCK, _POINTS = 128, 8
"""So many rows and points are walked at once, which keeps a level's work in the first cache."""

_LEAST_SHARE = 1e-12
"""A branch that no training row took counts as this likely, so that a pull's sign tells a row's side."""

_SPLIT = np.dtype(
    [(name, "f8") for name in ("threshold", "share", "reach")]
    + [(name, "i4") for name in ("feature", "start", "output", "left", "right")]
    + [(name, "i4") for name in ("level", "side", "earlier", "earlier_side")]
    + [("missing_left", "?")],
    align=True,
)
"""`level` is 1 at a root. `side` is 0 for a left child. `earlier` is the level of the last split above that
has the same player, or 0, and `earlier_side` is the branch of it that leads here."""


def shapley_kernel(
    forest: Forest, sets: Sets, shares: Array, players: Array, outputs: Array, width: int
) -> Callable[[Array], Array]:
    """A function from a matrix of features to `width` sums of SHAP values, each a column for each target.

    For each split, `players` numbers the model's own feature behind it, and `outputs` the sum that it is in.
    """
    splits = np.zeros(len(forest.left), _SPLIT)
    for name in ("threshold", "feature", "left", "right", "missing_left"):
        splits[name] = getattr(forest, name)
    splits["start"], splits["output"] = sets.starts, np.arange(width)[outputs] * forest.width
    splits["share"] = np.clip(shares, _LEAST_SHARE, 1 - _LEAST_SHARE)
    tour, trees = _plan(splits, forest.roots, players, forest.target)
    # A walk is a tree's part of the tour, its target, and a few of its points with their weights.
    rules = {count: np.array(leggauss(count)) / 2 + [[0.5], [0]] for count in set(trees[:, 3])}
    walks, points = [], []
    for first, end, target, count in trees:
        for some in np.array_split(rules[count], -(-count // _POINTS), axis=1):
            walks.append((first, end, target, some.shape[1]))
            points.append(np.pad(some, [(0, 0), (0, _POINTS - some.shape[1])]))
    plan = splits, np.array(forest.value), tour, np.array(walks), np.array(points), sets.sides
    levels = int(splits["level"].max()) + 2

    def explain(x: Array) -> Array:
        found = np.empty((len(x), width * forest.width))
        for start in range(0, len(x), _BLOCK):
            block = x[start : start + _BLOCK].T
            cells = np.empty((len(block) + 1, block.shape[1]))
            cells[:-1] = block
            found[start : start + _BLOCK] = _explain(cells, plan, levels, found.shape[1]).T
        return found

    return explain


@kernel
def _plan(splits: Array, roots: Array, players: Array, targets: Array) -> tuple[Array, Array]:
    """Place each split in its tree, and list a split `i` on the way down and `~i` on the way up.

    Also gives each tree's start and end in that tour, its target, and the number of points that it needs.
    """
    tour, trees = np.empty(2 * len(splits), np.int32), np.zeros((len(roots), 4), np.int64)
    pending = np.empty(2 * len(splits) + 2, np.int32)
    path, distinct = np.zeros(len(splits) + 1, np.int32), np.zeros(len(splits) + 1, np.int32)
    count = 0
    for tree in range(len(roots)):
        trees[tree, 0], pending[0], waiting, level = count, roots[tree], 1, 0
        while waiting:
            waiting -= 1
            step = tour[count] = pending[waiting]
            count += 1
            level += 1 if step >= 0 else -1
            if step < 0:
                continue
            split, earlier = splits[step], level - 1
            path[level] = step
            while earlier and players[path[earlier]] != players[step]:
                earlier -= 1
            split.level, split.earlier, split.reach = level, earlier, 1.0
            split.side = level > 1 and splits[path[level - 1]].right == step
            if earlier:
                above = splits[path[earlier]]
                split.earlier_side = splits[path[earlier + 1]].side
                split.reach = above.reach * (1 - above.share if split.earlier_side else above.share)
            distinct[level] = distinct[level - 1] + (earlier == 0)
            trees[tree, 3] = max(trees[tree, 3], (distinct[level] + 1) // 2)
            pending[waiting] = ~step
            waiting += 1
            for child in (split.right, split.left):
                if child >= 0:
                    pending[waiting] = child
                    waiting += 1
                else:
                    trees[tree, 2] = targets[~child]
        trees[tree, 1] = count
    return tour[:count], trees


@kernel
def _explain(cells: Array, plan: Any, levels: int, width: int) -> Array:
    splits, values, tour, walks, points, sides = plan
    spare, rows = index(len(cells) - 1), cells.shape[1]
    sums, pulls = np.zeros((width, rows)), np.ones((levels, rows))
    # By level and point: the probability of reaching the split, and the mean leaf on each side of its parent.
    chances, means = np.ones((levels, _POINTS, rows)), np.empty((levels, 2, _POINTS, rows))
    shares, trusts = np.empty(levels), np.empty((levels, _POINTS))
    for walk in range(len(walks)):
        for step in tour[walks[walk, 0] : walks[walk, 1]]:
            split = splits[index(step if step >= 0 else ~step)]
            above, level, below = index(split.level - 1), index(split.level), index(split.level + 1)
            feature, side, share, reach = index(split.feature), index(split.side), split.share, split.reach
            if step >= 0:
                earlier, sign = index(split.earlier), 1 - 2.0 * split.earlier_side
                threshold, missing_left, shares[level] = split.threshold, split.missing_left, share
                if split.start >= 0:
                    # The last row of cells is spare. It takes each row's side, to be compared with 0.
                    for i in range(rows):
                        cells[spare, i] = sides[index(split.start + np.int64(cells[feature, i]))]
                    feature = spare
                for i in range(rows):
                    cell = cells[feature, i]
                    pull = 1 - share if (cell <= threshold) | (np.isnan(cell) & missing_left) else -share
                    pulls[level, i] = pull if pulls[earlier, i] * sign > 0 else 0.0
                for point in range(walks[walk, 3]):
                    t = points[walk, 0, point]
                    trusts[level, point] = t / (t + reach * (1 - t))
                    start = 1 - shares[above] if side else shares[above]
                    trust = -trusts[above, point] if side else trusts[above, point]
                    for i in range(rows if above else 0):
                        chances[level, point, i] = chances[above, point, i] * (
                            start + trust * pulls[above, i]
                        )
                continue
            # A leaf is the same at every point, so it is written for the first alone.
            for branch, child in enumerate((split.left, split.right)):
                if child < 0:
                    value = values[index(~child)]
                    for i in range(rows):
                        means[below, branch, 0, i] = value
            output = index(split.output + walks[walk, 2])
            for point in range(walks[walk, 3]):
                left, right = index(point * (split.left >= 0)), index(point * (split.right >= 0))
                trust = trusts[level, point]
                slope = points[walk, 1, point] * reach * (trust / points[walk, 0, point]) ** 2
                for i in range(rows):
                    pull, gap = pulls[level, i], means[below, 0, left, i] - means[below, 1, right, i]
                    mean = means[below, 1, right, i] + gap * (share + trust * pull)
                    sums[output, i] += slope * pull * gap * chances[level, point, i]
                    means[level, side, point, i] = mean
    return sums
