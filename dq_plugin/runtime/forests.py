"""Score forests in numba: small trees by sweeping, and large ones by descent."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dq_plugin.graph.trees import Forest
from dq_plugin.runtime.jit import kernel

Array = NDArray[Any]


def forest_kernel(forest: Forest) -> Callable[[Array], Array]:
    """A function from a matrix of features to the sum of the leaves for each target."""

    def score(x: Array) -> Array:
        out = np.zeros((len(x), forest.width))
        _descend(
            x,
            forest.roots,
            forest.left,
            forest.right,
            forest.feature,
            forest.threshold,
            forest.missing_left,
            forest.value,
            forest.target,
            out,
        )
        return out

    return score


@kernel
def _descend(x, roots, left, right, feature, threshold, missing_left, value, target, out):  # type: ignore[no-untyped-def]
    for root in roots:
        for row in range(len(x)):
            node = root
            while node >= 0:
                v = x[row, feature[node]]
                node = left[node] if v <= threshold[node] or (v != v and missing_left[node]) else right[node]
            out[row, target[~node]] += value[~node]
