"""Read an XGBoost model from the JSON of `save_model`."""

import itertools
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logit

from dq_plugin.conversion.boosters import Booster, Levels, identity, logistic, unknown_levels
from dq_plugin.conversion.cuts import float32_edge
from dq_plugin.conversion.features import Features, Raw, is_text
from dq_plugin.conversion.trees import CodedTree
from dq_plugin.db.errors import ModelError
from dq_plugin.graph import Graph, Value

_Fields = Mapping[str, Any]

_PLAIN = ("squarederror", "linear", "squaredlogerror", "pseudohubererror", "absoluteerror", "quantileerror")
_LINKS: dict[str, tuple[Callable[[Value], Value], Callable[[Any], Any]]] = {
    **dict.fromkeys([f"reg:{loss}" for loss in _PLAIN], (identity, np.asarray)),
    **dict.fromkeys(["rank:pairwise", "rank:ndcg", "rank:map", "binary:logitraw"], (identity, np.asarray)),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], (Graph.exp, np.log)),
    **dict.fromkeys(["survival:cox", "survival:aft"], (Graph.exp, np.log)),
    **dict.fromkeys(["binary:logistic", "reg:logistic"], (logistic, logit)),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], (logistic, np.asarray)),
}
"""For each objective, the function from margins to the prediction, and that from `base_score` to margins."""


def of_json(model: _Fields, *, stops_early: bool | None = None) -> Booster:
    """An estimator `stops_early`, at its best iteration, and a booster does not. A file says which it was."""
    learner = model["learner"]
    objective, sizes = learner["objective"]["name"], learner["learner_model_param"]
    if objective not in _LINKS:
        raise ModelError(f'The XGBoost objective "{objective}" gives no score here. Fit with another.')
    if (outputs := int(sizes.get("num_target", 1))) > 1:
        raise ModelError(f"The model predicts {outputs} targets. Fit one model for each.")
    link, to_margins = _LINKS[objective]
    width, targets = int(sizes["num_feature"]), max(int(sizes["num_class"]), 1)
    start = np.broadcast_to(to_margins(_singles(sizes["base_score"].strip("[]").split(","))), targets)
    booster = learner["gradient_booster"]
    content = booster.get("gbtree", booster)["model"]
    weights, trees, notes = None, [], []
    if booster["name"] == "gblinear":
        table = _singles(content["weights"]).reshape(width + 1, targets)
        weights, start = table[:-1], start + table[-1]
    else:
        scales = _singles(booster.get("weight_drop", np.ones(len(content["trees"]))))
        if not content["trees"]:
            raise ModelError("The model has no trees. Fit it for at least one round.")
        members = zip(content["trees"], content["tree_info"], scales, strict=True)
        trees = [_tree(tree, range(targets)[target], scale).checked(width) for tree, target, scale in members]
        a_round = targets * int(content["gbtree_model_param"].get("num_parallel_tree", 1))
        rounds = int(learner["attributes"].get("best_iteration", len(trees))) + 1
        if "scikit_learn" in learner["attributes"] if stops_early is None else stops_early:
            trees = trees[: rounds * a_round]
        elif rounds * a_round < len(trees):
            notes.append(
                f"All {len(trees) // a_round} rounds score, as in the booster's predict. "
                f"To stop at its best iteration, register booster[:{rounds}]."
            )
    return Booster(
        library="xgboost",
        names=learner.get("feature_names", ()),
        width=width,
        trees=trees,
        weights=weights,
        start=start,
        link=link,
        classes=range(max(targets, 2)) if link is logistic and objective != "reg:logistic" else (),
        levels=partial(_levels, _stored_levels(learner, content.get("cats"))),
        notes=notes,
    )


def _singles(numbers: Any) -> Any:
    """The float32 numbers that these digits stand for, as doubles."""
    return np.array(numbers, dtype=np.float64).astype(np.float32).astype(np.float64)


def _tree(tree: _Fields, target: int, scale: float) -> CodedTree:
    if int(tree["tree_param"]["size_leaf_vector"]) > 1:
        raise ModelError('The model has several values in a leaf. Fit it with "one_output_per_tree".')
    left, right, feature = (
        np.array(tree[x], int) for x in ("left_children", "right_children", "split_indices")
    )
    numbers, missing_left = _singles(tree["split_conditions"]), np.array(tree["default_left"], bool)
    spans = (tree.get(f"categories_{key}", ()) for key in ("nodes", "segments", "sizes"))
    sets = {i: tree["categories"][first : first + size] for i, first, size in zip(*spans, strict=True)}
    # A set's members go right, and a number goes left if it is less than the split's.
    is_set = np.isin(np.arange(len(left)), list(sets)) & (left >= 0)
    left, right = np.where(is_set, right, left), np.where(is_set, left, right)
    threshold, cover = float32_edge(np.nextafter(numbers, -np.inf)), _singles(tree["sum_hessian"])
    return CodedTree(
        left, right, feature, threshold, missing_left ^ is_set, numbers * scale, target, cover, sets
    )


def _stored_levels(learner: _Fields, stored: _Fields | None) -> dict[int, list[Any] | str]:
    """Each categorical feature's levels, or why they are not known. An array's codes have an empty list."""
    found: dict[int, list[Any] | str] = {}
    for i in (i for i, type in enumerate(learner.get("feature_types", ())) if type == "c"):
        column = stored["enc"][i] if stored and stored["enc"] else {"values": []}
        if not column["values"] and learner.get("feature_names"):
            found[i] = "XGBoost before 3.1 does not store categories."
        elif not column.get("offsets"):
            found[i] = column["values"]
        elif all(0 <= byte < 128 for byte in column["values"]):
            text = bytes(column["values"]).decode()
            found[i] = [text[first:end] for first, end in itertools.pairwise(column["offsets"])]
        else:
            found[i] = "XGBoost garbles categories that are not ASCII when it stores them."
    return found


def _levels(stored: Mapping[int, list[Any] | str], g: Graph, features: Features) -> Levels:
    found = {i: x.levels for i, x in enumerate(features) if isinstance(x, Raw) and x.levels}
    for i, levels in stored.items():
        if levels and not isinstance(levels, str):
            found[i] = levels
        elif i not in found and (levels or is_text(g, features[i])):
            raise unknown_levels(features[i], str(levels or "The model holds only the codes of a category."))
    return found
