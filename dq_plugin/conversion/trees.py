"""scikit-learn's trees, as graph trees that split doubles exactly where it does."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.ensemble._iforest import _average_path_length

from dq_plugin.conversion.cuts import exact_cuts, float32_edge
from dq_plugin.conversion.features import Features, Indicator, features_of, matrix
from dq_plugin.graph import Graph, Tree, Value
from dq_plugin.graph.trees import Forest


def _tree(member: Any, values: ArrayLike, target: int = 0, columns: ArrayLike | None = None) -> Tree:
    """A decision tree, with a value for each node. `columns` lists the features that it was fitted on."""
    tree = member.tree_
    feature = np.maximum(tree.feature, 0)
    return Tree(
        tree.children_left,
        tree.children_right,
        feature if columns is None else np.asarray(columns)[feature],
        # These trees round their input to float32 before they compare it.
        float32_edge(tree.threshold),
        tree.missing_go_to_left,
        np.asarray(values),
        target,
    )


def sum_trees(g: Graph, features: Features, trees: Sequence[Tree], width: int = 1) -> Value:
    """Score trees on features. Of the one-hot columns, only those that a split reads are computed."""
    forest, features = Forest.of_trees(trees, width), list(features)
    wanted = np.array([not isinstance(each, Indicator) for each in features])
    threshold = forest.threshold.copy()
    for i in np.unique(forest.feature):
        splits = forest.feature == i
        features[i], threshold[splits] = exact_cuts(g, features[i], threshold[splits], ties_left=True)
        wanted[i] = True
    x = matrix(g, list(compress(features, wanted)))
    return g.forest(x, replace(forest, feature=(np.cumsum(wanted) - 1)[forest.feature], threshold=threshold))


def averaged(g: Graph, features: Features, members: Sequence[Any], columns: Sequence[Any]) -> Value:
    """The mean of decision trees' predictions. `columns` lists the features that each was fitted on."""
    width = members[0].tree_.value.shape[2]
    targets = [1] if width == 2 else range(width)
    trees = [
        _tree(member, member.tree_.value[:, 0, target], i, chosen)
        for member, chosen in zip(members, columns, strict=True)
        for i, target in enumerate(targets)
    ]
    # Dividing last keeps a count of votes exact.
    return sum_trees(g, features, trees, len(targets)) / len(members)


def elected(g: Graph, features: Features, members: Sequence[Any], columns: Sequence[Any]) -> Value:
    """The class that decision trees choose, added up tree by tree so that ties round as in scikit-learn."""
    width = members[0].tree_.value.shape[2]
    trees = [
        _tree(member, member.tree_.value[:, 0, target], i * width + target, columns[i])
        for i, member in enumerate(members)
        for target in range(width)
    ]
    leaves = sum_trees(g, features, trees, len(trees))
    votes = [leaves[start : start + width] for start in range(0, len(trees), width)]
    return g.argmax(g.total(votes) / len(members))


def boosted(g: Graph, features: Features, model: Any) -> Value:
    """The raw prediction of a GradientBoosting model."""
    trees = [
        _tree(member, model.learning_rate * member.tree_.value[:, 0, 0], target)
        for stage in model.estimators_
        for target, member in enumerate(stage)
    ]
    start: NDArray[Any] = model._raw_predict_init(np.zeros((1, model.n_features_in_)))[0]
    return sum_trees(g, features, trees, len(start)) + start


def histogram_boosted(g: Graph, features: Features, model: Any) -> Value:
    """The raw prediction of a HistGradientBoosting model, on features that its own encoder has passed.

    A split on a set of categories reads a further column, which is 0 for the set's members.
    """
    features, trees = list(features), []
    codes: dict[int, Value] = {}
    for stage in model._predictors:
        for target, predictor in enumerate(stage):
            nodes = predictor.nodes
            feature, threshold = nodes["feature_idx"].astype(np.int64), nodes["num_threshold"].copy()
            for i in np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"].astype(bool)):
                column, known = feature[i], len(model._bin_mapper.bin_thresholds_[feature[i]])
                if column not in codes:
                    codes[column] = g.fill(matrix(g, [features[column]]), known)
                bitset = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][i]]
                goes_left = np.unpackbits(bitset.astype("<u4").view(np.uint8), bitorder="little")[:known]
                feature[i], threshold[i] = len(features), 0.5
                features += features_of(g.take([*(1 - goes_left), np.nan], codes[column]))
            left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64))
            right, missing_left = nodes["right"], nodes["missing_go_to_left"]
            trees.append(Tree(left, right, feature, threshold, missing_left, nodes["value"], target))
    start: NDArray[Any] = model._baseline_prediction.ravel()
    return sum_trees(g, features, trees, len(start)) + start


def isolated(g: Graph, features: Features, model: Any) -> Value:
    """An IsolationForest's `-score_samples`, as one ensemble whose leaves are path lengths."""
    subsampled = model._max_features != model.n_features_in_
    trees = [
        _tree(
            member,
            member.tree_.compute_node_depths() - 1 + _average_path_length(member.tree_.n_node_samples),
            columns=columns if subsampled else None,
        )
        for member, columns in zip(model.estimators_, model.estimators_features_, strict=True)
    ]
    typical = len(trees) * _average_path_length([model.max_samples_])[0]
    depth = sum_trees(g, features, trees)
    return g.exp((depth / typical if typical else depth + 1) * -np.log(2))
