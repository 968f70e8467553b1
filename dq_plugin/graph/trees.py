"""Decision trees, and their form as ONNX's TreeEnsemble operator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import numpy_helper

_BRANCH_LEQ, _SUM, _NO_TRANSFORM = 0, 1, 0


@dataclass(frozen=True)
class Tree:
    """A tree as arrays by node, with the root first.

    A row goes to `left` when its `feature` is at most `threshold`, or is NaN and `missing_left` is set.
    At a leaf `left` is negative, and `value` is added to the output column `target`.
    `cover` is the weight of the training rows that reached a node, where that is known.
    """

    left: NDArray[Any]
    right: NDArray[Any]
    feature: NDArray[Any]
    threshold: NDArray[Any]
    missing_left: NDArray[Any]
    value: NDArray[Any]
    target: ArrayLike = 0
    cover: NDArray[Any] | None = None

    def shares(self) -> NDArray[np.float64]:
        """For each split, in a `Forest`'s order, the share of its training rows that went left."""
        cover, is_split = np.asarray(self.cover, dtype=np.float64), self.left >= 0
        left, right = cover[self.left[is_split]], cover[self.right[is_split]]
        shares: NDArray[np.float64] = np.full(max(len(left), 1), 0.5)
        return np.divide(left, left + right, shares, where=left + right > 0) if len(left) else shares

    @classmethod
    def of_intervals(cls, cuts: ArrayLike) -> Self:
        """The balanced tree that gives `i` for `cuts[i - 1] <= x < cuts[i]`, and the last bin for NaN."""
        below = np.nextafter(np.asarray(cuts, dtype=np.float64), -np.inf)
        spans = [(0, len(below))]
        nodes = []
        for low, high in spans:
            if low == high:
                nodes.append((-1, -1, 0.0, low))
            else:
                middle = (low + high) // 2
                nodes.append((len(spans), len(spans) + 1, below[middle], 0))
                spans += [(low, middle), (middle + 1, high)]
        left, right, threshold, value = map(np.array, zip(*nodes, strict=True))
        zeros = np.zeros(len(nodes), dtype=int)
        return cls(left, right, zeros, threshold, zeros, value)


@dataclass(frozen=True)
class Forest:
    """Trees as one table of splits and one of leaves. A child of `~i` is leaf `i`; any other is a split."""

    roots: NDArray[np.int64]
    left: NDArray[np.int64]
    right: NDArray[np.int64]
    feature: NDArray[np.int64]
    threshold: NDArray[np.float64]
    missing_left: NDArray[np.bool_]
    value: NDArray[np.float64]
    target: NDArray[np.int64]
    width: int

    @classmethod
    def of_trees(cls, trees: Sequence[Tree], width: int) -> Self:
        parts = []
        splits = leaves = 0
        for tree in map(_with_split, trees):
            is_leaf = tree.left < 0
            is_split = ~is_leaf
            place = np.where(is_leaf, ~(leaves + np.cumsum(is_leaf) - 1), splits + np.cumsum(is_split) - 1)
            part = {
                "roots": np.array([splits]),
                "left": place[tree.left[is_split]],
                "right": place[tree.right[is_split]],
                "feature": tree.feature[is_split].astype(np.int64),
                "threshold": tree.threshold[is_split].astype(np.float64),
                "missing_left": tree.missing_left[is_split].astype(bool),
                "value": tree.value[is_leaf].astype(np.float64),
                "target": np.broadcast_to(tree.target, is_leaf.shape)[is_leaf].astype(np.int64),
            }
            parts.append(part)
            splits += int(is_split.sum())
            leaves += int(is_leaf.sum())
        return cls(**{name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, width=width)

    @classmethod
    def of_attributes(cls, found: Mapping[str, Any]) -> Self | None:
        """Read a TreeEnsemble node, or return None if it is not a plain sum over `<=` splits in doubles."""
        if (
            found.get("aggregate_function", _SUM) != _SUM
            or found.get("post_transform", _NO_TRANSFORM) != _NO_TRANSFORM
            or (found["nodes_modes"] != _BRANCH_LEQ).any()
            or found["nodes_splits"].dtype != np.float64
        ):
            return None
        left, right = (
            np.where(
                found[f"nodes_{side}leafs"], ~found[f"nodes_{side}nodeids"], found[f"nodes_{side}nodeids"]
            )
            for side in ("true", "false")
        )
        reached = np.concatenate([found["tree_roots"], left[left >= 0], right[right >= 0]])
        if len(np.unique(reached)) < len(reached):
            return None  # Branches share a subtree.
        return cls(
            roots=found["tree_roots"],
            left=left,
            right=right,
            feature=found["nodes_featureids"],
            threshold=found["nodes_splits"],
            missing_left=found.get("nodes_missing_value_tracks_true", np.zeros(len(left))).astype(bool),
            value=found["leaf_weights"],
            target=found["leaf_targetids"],
            width=found["n_targets"],
        )

    def node_attributes(self) -> dict[str, Any]:
        found = {
            "n_targets": self.width,
            "aggregate_function": _SUM,
            "post_transform": _NO_TRANSFORM,
            "tree_roots": self.roots,
            "nodes_modes": numpy_helper.from_array(np.full(len(self.left), _BRANCH_LEQ, dtype=np.uint8)),
            "nodes_featureids": self.feature,
            "nodes_splits": numpy_helper.from_array(self.threshold),
            "nodes_missing_value_tracks_true": self.missing_left.astype(int),
            "leaf_weights": numpy_helper.from_array(self.value),
            "leaf_targetids": self.target,
        }
        for side, child in (("true", self.left), ("false", self.right)):
            found[f"nodes_{side}leafs"] = (child < 0).astype(int)
            found[f"nodes_{side}nodeids"] = np.where(child < 0, ~child, child)
        return found


def _with_split(tree: Tree) -> Tree:
    """ONNX has no tree that is a single leaf, so give such a tree a split with the same value both ways."""
    if tree.left[0] >= 0:
        return tree
    zeros = np.zeros(3, dtype=int)
    value, target = np.full(3, tree.value[0]), np.ravel(tree.target)[0]
    return Tree(np.array([1, -1, -1]), np.array([2, -1, -1]), zeros, zeros, zeros, value, target)
