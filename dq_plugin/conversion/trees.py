"""scikit-learn's trees, as graph trees that split doubles exactly where it does."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.ensemble._iforest import _average_path_length

from dq_plugin.conversion.contributions import Additive, Centre, shapley
from dq_plugin.conversion.cuts import exact_cuts, float32_edge
from dq_plugin.conversion.features import Feature, Features, Indicator, features_of, matrix
from dq_plugin.graph import Graph, Tree, Value
from dq_plugin.graph.trees import Forest


@dataclass(frozen=True)
class CodedTree(Tree):
    """A tree that also splits on categories. `sets` has the codes that go left at those nodes."""

    sets: Mapping[int, ArrayLike] = field(default_factory=dict)

    def checked(self, width: int) -> "CodedTree":
        """The nodes that the root leads to. Raises ValueError unless they make a tree of these features."""
        nodes = unfolded(0, self.left, self.right, len(self.left))
        is_split = self.left[nodes] >= 0
        feature = np.where(is_split, self.feature[nodes], 0)
        if len(set(nodes)) < len(nodes) or min(*nodes, *feature) < 0 or feature.max() >= width:
            raise ValueError("The nodes make no tree.")
        first = np.where(is_split, 2 * np.cumsum(is_split) - 1, -1)
        sets = {i: self.sets[nodes[i]] for i in np.flatnonzero(is_split).tolist() if nodes[i] in self.sets}
        rest = self.threshold[nodes], self.missing_left[nodes], self.value[nodes]
        return CodedTree(first, first + 1, feature, *rest, self.target, np.asarray(self.cover)[nodes], sets)


def unfolded(root: Any, left: Any, right: Any, most: int) -> Any:
    """A tree's nodes level by level, with a subtree listed once for each branch that leads to it."""
    levels, count = [np.array([root])], 1
    while len(splits := levels[-1][left[levels[-1]] >= 0]):
        levels.append(np.column_stack([left[splits], right[splits]]).ravel())
        if (count := count + len(levels[-1])) > most:
            raise ValueError("The tree shares too many of its subtrees.")
    return np.concatenate(levels)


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
        tree.weighted_n_node_samples,
    )


def sum_trees(
    g: Graph, features: Features, trees: Sequence[Tree], width: int = 1, stand_for: Sequence[int] = ()
) -> Additive:
    """Score trees on features. Of the one-hot columns, only those that a split reads are computed.

    The last features may each `stand_for` an earlier one, whose contribution they are part of.
    """
    forest, cut = Forest.of_trees(trees, width), list(features)
    wanted = np.array([not isinstance(each, Indicator) for each in features])
    threshold = forest.threshold.copy()
    for i in np.unique(forest.feature):
        splits = forest.feature == i
        cut[i], threshold[splits] = exact_cuts(g, features[i], threshold[splits], ties_left=True)
        wanted[i] = True
    x = matrix(g, list(compress(cut, wanted)))
    sums = g.forest(x, replace(forest, feature=(np.cumsum(wanted) - 1)[forest.feature], threshold=threshold))

    def explain(centre: Centre) -> Value:
        players = np.array([*range(len(features) - len(stand_for)), *stand_for])
        return shapley(x, sums, trees, features, players[wanted], set(np.unique(players[forest.feature])))

    return Additive(sums, explain)


def sum_coded_trees(
    g: Graph, features: Features, trees: Sequence[CodedTree], width: int, code: Callable[[Feature], Value]
) -> Additive:
    """A split on a set reads a further column, which is 0 for the rows that go left.

    `code` gives a feature as the whole number that sets hold.
    """
    sets: dict[int, dict[tuple[frozenset[int], bool], list[tuple[int, int]]]] = {}
    for number, tree in enumerate(trees):
        for node, codes in tree.sets.items():
            key = frozenset(np.asarray(codes).tolist()), bool(tree.missing_left[node])
            sets.setdefault(int(tree.feature[node]), {}).setdefault(key, []).append((number, node))
    features, stand_for = list(features), []
    trees = [
        replace(x, feature=x.feature.copy(), threshold=x.threshold.copy(), missing_left=x.missing_left.copy())
        for x in trees
    ]
    for i, splits in sets.items():
        known = sorted(frozenset().union(*(members for members, _ in splits)))
        goes_left = [[*np.isin(known, list(members)), is_left, False] for members, is_left in splits]
        sides = g.sides(1 - np.transpose(goes_left), g.lookup(code(features[i]), [*known, np.nan]))
        for column, places in zip(features_of(sides), splits.values(), strict=True):
            for number, node in places:
                tree = trees[number]
                tree.feature[node], tree.threshold[node], tree.missing_left[node] = len(features), 0.5, False
            features.append(column)
            stand_for.append(i)
    return sum_trees(g, features, trees, width, stand_for)


def averaged(g: Graph, features: Features, members: Sequence[Any], columns: Sequence[Any]) -> Additive:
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
    leaves = sum_trees(g, features, trees, len(trees)).value
    votes = [leaves[start : start + width] for start in range(0, len(trees), width)]
    return g.argmax(g.total(votes) / len(members))


def voted(g: Graph, features: Features, members: Sequence[Any], weights: NDArray[Any]) -> Additive:
    """The share of decision trees' weighted votes for the second of two classes, or for each of more."""
    width = members[0].tree_.value.shape[2]
    targets = [1] if width == 2 else range(width)
    trees = [
        _tree(member, weight * (member.tree_.value[:, 0].argmax(axis=1) == target), i)
        for member, weight in zip(members, weights, strict=True)
        for i, target in enumerate(targets)
    ]
    return sum_trees(g, features, trees, len(targets)) / float(weights.sum())


def boosted(g: Graph, features: Features, model: Any) -> Additive:
    """The raw prediction of a GradientBoosting model."""
    trees = [
        _tree(member, model.learning_rate * member.tree_.value[:, 0, 0], target)
        for stage in model.estimators_
        for target, member in enumerate(stage)
    ]
    start: NDArray[Any] = model._raw_predict_init(np.zeros((1, model.n_features_in_)))[0]
    return sum_trees(g, features, trees, len(start)) + start


def histogram_boosted(g: Graph, features: Features, model: Any) -> Additive:
    """The raw prediction of a HistGradientBoosting model, on features that its own encoder has passed."""
    trees = []
    for stage in model._predictors:
        for target, predictor in enumerate(stage):
            nodes, bitsets = predictor.nodes, predictor.raw_left_cat_bitsets
            left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64))
            splits = np.flatnonzero(nodes["is_categorical"] & (left >= 0)).tolist()
            sets = {i: set_bits(bitsets[nodes["bitset_idx"][i]]) for i in splits}
            tests = nodes["feature_idx"].astype(np.int64), nodes["num_threshold"], nodes["missing_go_to_left"]
            trees.append(
                CodedTree(left, nodes["right"], *tests, nodes["value"], target, nodes["count"], sets)
            )
    start: NDArray[Any] = model._baseline_prediction.ravel()
    return sum_coded_trees(g, features, trees, len(start), lambda feature: matrix(g, [feature])) + start


def set_bits(words: NDArray[Any]) -> NDArray[Any]:
    """The members of a bitset of 32-bit words."""
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))


def isolated(g: Graph, features: Features, model: Any) -> Additive:
    """The logarithm of an IsolationForest's `-score_samples`, as one ensemble of path lengths."""
    subsampled = model._max_features != model.n_features_in_
    trees = [
        _tree(
            member,
            member.tree_.compute_node_depths() - 1 + _average_path_length(member.tree_.n_node_samples),
            columns=columns if subsampled else None,
        )
        for member, columns in zip(model.estimators_, model.estimators_features_, strict=True)
    ]
    typical = len(trees) * float(_average_path_length([model.max_samples_])[0])
    depth = sum_trees(g, features, trees)
    return (depth / typical if typical else depth + 1) * -float(np.log(2))
