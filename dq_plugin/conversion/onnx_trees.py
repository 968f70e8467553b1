"""Read TreeEnsembleRegressor and TreeEnsembleClassifier, which LightGBM, XGBoost and skl2onnx write."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dq_plugin.conversion.cuts import float32_edge
from dq_plugin.conversion.features import Features, features_of, matrix, rounded
from dq_plugin.conversion.trees import sum_trees, unfolded
from dq_plugin.graph import Graph, Tree, Value

_MOST_COPIES = 16
"""How many times its size a tree may grow, when each subtree that branches share is copied."""


def sum_ensemble(g: Graph, features: Features, attributes: Mapping[str, Any], *, single: bool) -> Value:
    """The scores before `post_transform`. `single` says that the original compares in float32."""
    found = {
        name.removesuffix("_as_tensor").replace("class_", "target_"): x for name, x in attributes.items()
    }
    features = list(features)
    mode, feature = found["nodes_modes"], found["nodes_featureids"].copy()
    threshold = found["nodes_values"].astype(np.float64)
    missing_true = found.get("nodes_missing_value_tracks_true", np.zeros(len(mode))).astype(bool)

    # Every test becomes "at most": x < t is x <= the number before t, and x > t swaps the branches.
    strict, swapped = np.isin(mode, ["BRANCH_LT", "BRANCH_GTE"]), np.isin(mode, ["BRANCH_GT", "BRANCH_GTE"])
    edge = np.where(strict, np.nextafter(threshold, -np.inf), threshold)
    edge = float32_edge(edge) if single else edge

    # Number the nodes by their place in the arrays.
    span = int(found["nodes_nodeids"].max()) + 1
    keys = found["nodes_treeids"] * span + found["nodes_nodeids"]
    order = np.argsort(keys)

    def place(tree_ids: Any, node_ids: Any) -> Any:
        return order[np.searchsorted(keys, tree_ids * span + node_ids, sorter=order)]

    true, false = (place(found["nodes_treeids"], found[f"nodes_{side}nodeids"]) for side in ("true", "false"))
    # LightGBM writes a set of categories as a chain of equality tests that share their true branch.
    sets: dict[tuple[int, frozenset[float]], int] = {}
    is_test = np.isin(mode, ["BRANCH_EQ", "BRANCH_NEQ"])
    is_link = mode == "BRANCH_EQ"
    is_link &= is_link[false] & (feature[false] == feature) & (true[false] == true)
    is_head = np.isin(np.arange(len(mode)), [*true[mode != "LEAF"], *false[~is_link & (mode != "LEAF")]])
    is_head |= ~np.isin(np.arange(len(mode)), false[is_link])
    after, column, tracks = false.copy(), feature.copy(), missing_true.copy()
    for i in np.flatnonzero(is_test & is_head):
        chain = [i]
        while is_link[chain[-1]]:
            chain.append(after[chain[-1]])
        key = column[i], frozenset(threshold[chain])
        if key not in sets:
            sets[key] = len(features)
            x = rounded(matrix(g, [features[column[i]]]), np.float32 if single else np.float64)
            features += features_of(g.unless_missing(x, g.lookup(x, sorted(key[1]))))
        feature[i], edge[i], false[i] = sets[key], len(key[1]) - 0.5, after[chain[-1]]
        swapped[i] = mode[i] == "BRANCH_NEQ"
        missing_true[i] = swapped[i] or tracks[chain].any()

    left, right = np.where(swapped, false, true), np.where(swapped, true, false)
    left[mode == "LEAF"], feature[mode == "LEAF"] = -1, 0
    targets = np.unique(found["target_ids"])
    width = 1 if len(targets) == 1 else int(targets[-1]) + 1
    values = np.zeros((len(mode), width))
    leaves = place(found["target_treeids"], found["target_nodeids"])
    np.add.at(values, (leaves, found["target_ids"] % width), found["target_weights"])

    starts = np.flatnonzero(np.diff(found["nodes_treeids"], prepend=-1))
    trees = []
    for root, size in zip(starts, np.diff([*starts, len(mode)]), strict=True):
        nodes = unfolded(root, left, right, _MOST_COPIES * size)
        is_split = left[nodes] >= 0
        first = np.where(is_split, 2 * np.cumsum(is_split) - 1, -1)
        splits = first, first + 1, feature[nodes], edge[nodes], missing_true[nodes] ^ swapped[nodes]
        reached = np.flatnonzero(values[nodes].any(axis=0)).tolist()
        trees += [Tree(*splits, values[nodes, target], target) for target in reached or [0]]
    scores = sum_trees(g, features, trees, width).value
    scores = scores / len(starts) if found.get("aggregate_function") == "AVERAGE" else scores
    return scores + found["base_values"][-width:] if len(found.get("base_values", ())) else scores
