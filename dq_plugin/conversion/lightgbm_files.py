"""Read a LightGBM model from the text of `save_model`, or from the JSON of `dump_model`."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from dq_plugin.conversion.boosters import Booster, Levels, identity, logistic, unknown_levels
from dq_plugin.conversion.features import Feature, Features, Raw, is_text
from dq_plugin.conversion.trees import CodedTree, set_bits
from dq_plugin.db.errors import ModelError
from dq_plugin.graph import Graph, Value

_ZERO = float(np.float32(1e-35))
"""LightGBM reads a number that is no larger as 0."""

_IS_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_MISSING = ("None", "Zero", "NaN")
"""What a split takes for missing, by the next two bits of its `decision_type`."""

_LINKS: dict[str, Callable[[Value], Value]] = {
    **dict.fromkeys(["regression", "regression_l1", "huber", "fair", "quantile", "mape"], identity),
    **dict.fromkeys(["lambdarank", "rank_xendcg", "custom"], identity),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], Graph.exp),
    **dict.fromkeys(["binary", "cross_entropy", "multiclass"], logistic),
    "multiclassova": Graph.sigmoid,
    "cross_entropy_lambda": lambda x: Graph.log(Graph.exp(x) + 1),
}

_Fields = Mapping[str, Any]


def of_text(text: str) -> Booster:
    trees, rest = text.replace("\r\n", "\n").split("\nend of trees\n")
    head, *blocks = (
        {key: words.split(" ") for key, _, words in (line.partition("=") for line in block.split("\n"))}
        for block in trees.split("\nTree=")
    )
    if "\nend of parameters" not in rest:
        raise ValueError("it ends early")
    lists = re.search("^pandas_categorical:(.*)", rest, re.MULTILINE)
    for block in blocks:
        block["sets"] = _sets(block)
    return _booster(head, blocks, lists and json.loads(lists[1]))


def of_json(model: _Fields) -> Booster:
    def described(name: str) -> str:
        found = model["feature_infos"].get(name)
        numbers = f"[{found['min_value']}:{found['max_value']}]" if found else "none"
        return ":".join(map(str, found["values"])) if found and found["values"] else numbers

    head: _Fields = {
        "objective": model.get("objective", "custom").split(" "),
        "num_tree_per_iteration": [model["num_tree_per_iteration"]],
        "feature_names": model["feature_names"],
        "feature_infos": list(map(described, model["feature_names"])),
    } | ({"average_output": []} if model["average_output"] else {})
    blocks = [_flattened(tree["tree_structure"]) for tree in model["tree_info"]]
    return _booster(head, blocks, model.get("pandas_categorical"))


def _sets(block: _Fields) -> Any:
    """The codes that go left, for each split on categories."""
    words = np.array(block.get("cat_threshold", ()), dtype="<u4")
    parts = np.split(words, np.array(block.get("cat_boundaries", ()), dtype=int)[1:-1])
    return list(map(set_bits, parts))


def _flattened(root: _Fields) -> _Fields:
    """A nested tree, in the fields that the text has."""
    block: dict[str, list[Any]] = defaultdict(list)
    nodes = [root]
    for node in nodes:
        if "leaf_value" in node:
            fields = {"leaf_value": node["leaf_value"], "leaf_count": node.get("leaf_count", 1)}
            block["is_linear"] = [int("leaf_const" in node)]
        else:
            children = {side: node[side] for side in ("left_child", "right_child")}
            nodes += children.values()
            fields = {side: x.get("split_index", ~x.get("leaf_index", 0)) for side, x in children.items()}
            fields |= {key: node[key] for key in ("split_feature", "threshold", "internal_count")}
            fields["decision_type"] = _MISSING.index(node["missing_type"]) << 2 | node["default_left"] << 1
            if node["decision_type"] == "==":
                fields["decision_type"] |= _IS_CATEGORICAL
                fields["threshold"] = len(block["sets"])
                block["sets"].append(np.array(str(node["threshold"]).split("||"), dtype=int))
        for key, content in fields.items():
            block[key].append((node.get("split_index", node.get("leaf_index", 0)), content))
    ordered = {key: [x for _, x in sorted(block[key])] for key in block.keys() - {"sets", "is_linear"}}
    return block | ordered


def _booster(head: _Fields, blocks: Sequence[_Fields], lists: Sequence[Sequence[Any]] | None) -> Booster:
    objective, *options = head.get("objective", ["custom"])
    if objective not in _LINKS:
        raise ModelError(f'The LightGBM objective "{objective}" is not known here. Fit with another.')
    if any(int(block.get("is_linear", [0])[0]) for block in blocks):
        raise ModelError("The model has linear models in its leaves. Fit it without linear_tree.")
    link, names = _LINKS[objective], head["feature_names"]
    slope = next((float(x.removeprefix("sigmoid:")) for x in options if x.startswith("sigmoid:")), 1.0)
    targets = int(head["num_tree_per_iteration"][0])
    scale = targets / len(blocks) if "average_output" in head else 1.0
    is_classifier = link in (logistic, Graph.sigmoid)
    if targets > 1 and not is_classifier:
        raise ModelError("The model has an objective of its own, so its probabilities are not known.")
    trees, zeros = zip(*(_tree(x, i % targets, scale * slope) for i, x in enumerate(blocks)), strict=True)
    blanked = {feature for pairs in zeros for feature, is_blank in pairs if is_blank}
    if any((feature, False) in pairs for pairs in zeros for feature in blanked):
        raise ModelError("Only some of the model's trees take 0 for missing. Fit all with one setting.")
    return Booster(
        library="lightgbm",
        names=() if names == [f"Column_{i}" for i in range(len(names))] else names,
        width=len(names),
        trees=[tree.checked(len(names)) for tree in trees],
        start=np.zeros(targets),
        link=(lambda x: x * abs(x)) if "sqrt" in options else link,
        classes=range(max(targets, 2)) if is_classifier else (),
        levels=partial(_levels, lists or (), head["feature_infos"]),
        blanks={feature: [(-_ZERO, _ZERO)] for feature in blanked},
    )


def _tree(block: _Fields, target: int, scale: float) -> tuple[CodedTree, set[tuple[int, bool]]]:
    """The tree, with its splits before its leaves, and for each split whether it takes 0 for missing."""
    values = np.array(block["leaf_value"], dtype=float)
    count = len(values) - 1

    def field(key: str, dtype: type) -> Any:
        return np.append(np.array(block[key] if count else (), dtype=dtype), np.zeros(count + 1, dtype))

    kind, feature = field("decision_type", int), field("split_feature", int)
    threshold, is_split = field("threshold", float), np.arange(2 * count + 1) < count
    left, right = (
        np.where(is_split, np.where(child < 0, count + ~child, child), -1)
        for child in (field("left_child", int), field("right_child", int))
    )
    is_set, missing = kind & _IS_CATEGORICAL > 0, np.array(_MISSING)[kind >> 2]
    sets = {int(i): block["sets"][int(threshold[i])] for i in np.flatnonzero(is_set)}
    # Where nothing was missing in training, NaN is read as 0.
    missing_left = np.where(missing == "None", threshold >= 0, kind & _DEFAULT_LEFT > 0) & ~is_set
    edge = np.where(threshold < 0, np.nextafter(-_ZERO, -1), _ZERO)
    threshold = np.where(np.abs(threshold) <= _ZERO, edge, threshold)
    cover = field("internal_count", float)
    cover[count:] = block["leaf_count"] if count else 1
    value = np.append(np.zeros(count), values * scale)
    numeric = is_split & ~is_set
    zeros = set(zip(feature[numeric].tolist(), (missing[numeric] == "Zero").tolist(), strict=True))
    return CodedTree(left, right, feature, threshold, missing_left, value, target, cover, sets), zeros


def _levels(lists: Sequence[Sequence[Any]], infos: Sequence[str], g: Graph, features: Features) -> Levels:
    """LightGBM keeps the pandas categories in the order of their columns, but not which columns those were.

    This finds the way to deal them out that fits the features best, and refuses to choose between equals.
    """
    texts = [is_text(g, feature) for feature in features]
    if ways := _deal(lists, infos, features, texts)[1]:
        first, *others = ways
        if others:
            doubtful = features[min(set(first) ^ set(others[0]))]
            raise unknown_levels(doubtful, "The model does not say which columns were pandas categoricals.")
        return dict(zip(first, lists, strict=True))
    if not lists:
        return {i: x.levels for i, x in enumerate(features) if isinstance(x, Raw) and x.levels}
    # The likely culprit is the column with which the categories would fit best, if it had the other type.
    fits = {
        x.name: _deal(lists, infos, features, [*texts[:i], not texts[i], *texts[i + 1 :]])[0]
        for i, x in enumerate(features)
        if isinstance(x, Raw)
    }
    suspects = [f'"{name}"' for name, fit in fits.items() if 0 <= fit == max(fits.values())]
    shown = "; ".join(", ".join(map(repr, levels[:3])) for levels in lists)
    raise ModelError(
        f"The model's categories ({shown}) do not fit the table's columns. Each column must hold text or "
        f"numbers, as it did when the model was fitted. Cast {' or '.join(suspects) or 'them'} in a view."
    )


def _deal(
    lists: Sequence[Sequence[Any]], infos: Sequence[str], features: Features, texts: Sequence[bool]
) -> tuple[int, list[tuple[int, ...]]]:
    """The best fit, or -1 if there is none, and up to two ways to reach it: the position of each list."""
    # For each number of lists dealt out so far: the best fit, and up to two ways to reach it.
    best: dict[int, tuple[int, list[tuple[int, ...]]]] = {0: (0, [()])}
    for i, (feature, info) in enumerate(zip(features, infos, strict=True)):
        needs_list = texts[i] or getattr(feature, "levels", None) is not None
        after = {} if needs_list else dict(best)
        for dealt, (fit, ways) in best.items():
            if dealt < len(lists) and (gain := _fit(feature, texts[i], info, lists[dealt])) is not None:
                rival, others = after.get(dealt + 1, (-1, []))
                if fit + gain >= rival:
                    tied = others if fit + gain == rival else []
                    after[dealt + 1] = fit + gain, [*tied, *((*way, i) for way in ways)][:2]
        best = after
    return best.get(len(lists), (-1, []))


def _fit(feature: Feature, holds_text: bool, info: str, levels: Sequence[Any]) -> int | None:
    """How well categories fit a feature, or None if they cannot be its own.

    `info` lists a categorical feature's codes. An ordered one is a number, which has a range.
    """
    if not isinstance(feature, Raw) or (levels and holds_text != isinstance(levels[0], str)):
        return None
    if feature.levels is not None:
        return 0 if list(feature.levels) == list(levels) else None
    if info == "none":
        return 0
    codes = [float(x) for x in info.strip("[]").split(":")]
    if not all(code.is_integer() and -1 <= code < len(levels) for code in codes):
        return None
    return (max(codes) == len(levels) - 1) + 2 * (not info.startswith("["))
