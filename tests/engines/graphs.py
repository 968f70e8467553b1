"""Store any graph as a model, without a method's training."""

import numpy as np

from dq_plugin.graph import Graph, Tree
from dq_plugin.methods.base import Fitted, RecordMethod


class Written(RecordMethod):
    """A method whose score is `write(graph)`. Each column of a wider result is in the MAP `dq_all`."""

    name = "written"
    threshold = 0.5

    def __init__(self, write):
        self.write = write

    def _fit(self, data):
        g = Graph(data.inputs)
        result = g.cast(self.write(g))
        g.output("dq_score", result[0])
        g.output("dq_all", result, "map", [str(i) for i in range(result.width)])
        return Fitted(g)


def random_tree(rng, leaves, thresholds, features, targets=1):
    """A tree of random shape, whose leaves add to any of the targets."""
    left, right, open_leaves = [-1], [-1], [0]
    while len(open_leaves) < leaves:
        node = open_leaves.pop(rng.integers(len(open_leaves)))
        left[node], right[node] = len(left), len(left) + 1
        open_leaves += [left[node], right[node]]
        left += [-1, -1]
        right += [-1, -1]
    n = len(left)
    return Tree(
        np.array(left),
        np.array(right),
        rng.integers(features, size=n),
        rng.choice(thresholds, n),
        rng.random(n) < 0.5,
        rng.normal(size=n),
        rng.integers(targets, size=n),
    )


def forest(seed):
    """A method on `x` that is heavy enough for the UDF, with other scores for each seed."""
    rng = np.random.default_rng(seed)
    trees = [random_tree(rng, 30, rng.uniform(0, 100, 50), 1) for _ in range(12)]
    return Written(lambda g: g.trees(g.inputs["x"], trees))
