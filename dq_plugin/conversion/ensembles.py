"""Read TreeEnsembleRegressor and TreeEnsembleClassifier, which LightGBM, XGBoost and skl2onnx write."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dq_plugin.conversion.features import Feature, features_of, matrix
from dq_plugin.conversion.trees import float32_edge, sum_trees
from dq_plugin.graph import Graph, Tree, Value


def legacy_sum(
    g: Graph, features: Sequence[Feature], attributes: Mapping[str, Any], *, single: bool
) -> Value:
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
    distances: dict[tuple[int, float], int] = {}
    for i in np.flatnonzero(np.isin(mode, ["BRANCH_EQ", "BRANCH_NEQ"])):
        key = feature[i], threshold[i]
        if key not in distances:
            distances[key] = len(features)
            features += features_of(abs(matrix(g, [features[feature[i]]]) - threshold[i]))
        feature[i], edge[i], swapped[i] = distances[key], 0.0, mode[i] == "BRANCH_NEQ"
        missing_true[i] |= swapped[i]

    # Number the nodes by their place in the arrays.
    span = int(found["nodes_nodeids"].max()) + 1
    keys = found["nodes_treeids"] * span + found["nodes_nodeids"]
    order = np.argsort(keys)

    def place(tree_ids: Any, node_ids: Any) -> Any:
        return order[np.searchsorted(keys, tree_ids * span + node_ids, sorter=order)]

    true, false = (place(found["nodes_treeids"], found[f"nodes_{side}nodeids"]) for side in ("true", "false"))
    left, right = np.where(swapped, false, true), np.where(swapped, true, false)
    targets = np.unique(found["target_ids"])
    width = 1 if len(targets) == 1 else int(targets[-1]) + 1
    values = np.zeros((len(mode), width))
    leaves = place(found["target_treeids"], found["target_nodeids"])
    np.add.at(values, (leaves, found["target_ids"] % width), found["target_weights"])

    starts = np.flatnonzero(np.diff(found["nodes_treeids"], prepend=-1))
    trees = [
        Tree(
            np.where(mode[a:b] == "LEAF", -1, left[a:b] - a),
            right[a:b] - a,
            np.where(mode[a:b] == "LEAF", 0, feature[a:b]),
            edge[a:b],
            missing_true[a:b] ^ swapped[a:b],
            values[a:b, target],
            target,
        )
        for a, b in zip(starts, [*starts[1:], len(mode)], strict=True)
        for target in np.flatnonzero(values[a:b].any(axis=0)).tolist() or [0]
    ]
    scores = sum_trees(g, features, trees, width)
    scores = scores / len(starts) if found.get("aggregate_function") == "AVERAGE" else scores
    return scores + found["base_values"][-width:] if len(found.get("base_values", ())) else scores
