"""Step functions of single features, and the reasons that they give for a model too costly to run twice."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from dq_plugin.graph import Tree, Value
from dq_plugin.methods.anomalies.frame import OFF_THE_VALUES, Array, known

_BACKGROUND_ROWS = 16
# Anomalies lie in the tails, so that is where the steps are fine.
_TAIL = np.array([0, 0.0003, 0.001, 0.003, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35])
_QUANTILES = np.concatenate([_TAIL, [0.5], 1 - _TAIL])


def step_functions(x: Value, cuts: Sequence[Array], heights: Sequence[Array]) -> Value:
    """For each column of `x`, the height of the interval between its cuts that it falls in."""
    trees = []
    for column, (edges, levels) in enumerate(zip(cuts, heights, strict=True)):
        tree = Tree.of_intervals(edges)
        trees.append(replace(tree, feature=tree.feature + column, value=levels[tree.value], target=column))
    return x.graph.trees(x, trees, x.width)


def partial_effects(x: Value, rows: Array, score: Callable[[Array], Array]) -> Value:
    """For each feature, how much its value would raise the score of other rows: its partial dependence.

    `rows` are values of `x` in random order, and `score` is the fitted model.
    """
    background = rows[:_BACKGROUND_ROWS]
    usual = score(background).mean()
    cuts, heights = [], []
    for column in range(x.width):
        grid = np.unique(np.quantile(known(rows[:, column]), _QUANTILES, method="nearest"))
        trials = np.tile(background, (len(grid), 1))
        trials[:, column] = grid.repeat(len(background))
        cuts.append((grid[1:] + grid[:-1]) / 2 + OFF_THE_VALUES)
        heights.append((score(trials).reshape(len(grid), -1).mean(axis=1) - usual).round(6))
    g = x.graph
    return g.where(g.is_missing(x), 0, step_functions(x, cuts, heights))
