"""The SQL forms that branch: finding a key among many, and descending trees."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from dq_plugin.compiler.expressions import (
    CONSTANTS_PER_OPERATION,
    NoSqlForm,
    Sql,
    constant_list,
    sql,
    total,
    within_limit,
)
from dq_plugin.db.quoting import literal
from dq_plugin.graph.trees import Forest

MAX_DEPTH = 100

_Pieces = list[str | Sql]


def search_keys(x: Sql, keys: Sequence[Any]) -> Sql:
    """The position of `x` among the keys, or their count.

    A few keys are searched in order. Many are sorted into buckets, which nested CASEs pick by halving.
    A join would be quicker still, but it reorders rows.
    """
    within_limit(len(keys) / CONSTANTS_PER_OPERATION)
    bucket_size = max(100, math.isqrt(len(keys)))
    # DuckDB sorts NaN last, and text by its UTF-8 bytes, which is the order of Python's code points.
    order = sorted(range(len(keys)), key=lambda i: (keys[i] != keys[i], keys[i]))

    def search(positions: list[int]) -> _Pieces:
        if len(positions) <= bucket_size:
            found = constant_list([keys[i] for i in positions])
            return [f"({constant_list(positions)})[list_position({found}, ", x, ")]"]
        low, high = positions[: len(positions) // 2], positions[len(positions) // 2 :]
        return _branch(x, f"< {literal(keys[high[0]])}", search(low), search(high))

    if len(keys) <= bucket_size:
        pieces: _Pieces = [f"list_position({constant_list(keys)}, ", x, ") - 1"]
    else:
        pieces = search(order)
    return Sql(
        ("coalesce(", *pieces, f", {literal(float(len(keys)))})"), 1 + len(keys) / CONSTANTS_PER_OPERATION
    )


def search_trees(x: Sequence[Sql], forest: Forest) -> list[Sql]:
    """The sum of the leaves for each target, as nested CASEs."""
    within_limit(len(forest.left))
    # NaN sorts last, so it goes right by itself. A split that sends it left reads it as minus infinity.
    lowered = [sql("CASE WHEN isnan({0}) THEN '-inf'::DOUBLE ELSE {0} END", cell) for cell in x]
    zero: _Pieces = [literal(0.0)]

    def descend(node: int, depth: int) -> dict[int, _Pieces]:
        """The subtree's SQL for each target that it adds to."""
        if node < 0:
            value = float(forest.value[~node])
            return {int(forest.target[~node]): [literal(value)]} if value else {}
        if depth > MAX_DEPTH:
            raise NoSqlForm(f"a tree is deeper than the limit of {MAX_DEPTH}")
        left, right = descend(forest.left[node], depth + 1), descend(forest.right[node], depth + 1)
        cell = (lowered if forest.missing_left[node] else x)[forest.feature[node]]
        test = f"<= {literal(float(forest.threshold[node]))}"
        return {i: _branch(cell, test, left.get(i, zero), right.get(i, zero)) for i in left | right}

    terms = defaultdict(list)
    for root in forest.roots:
        for target, pieces in descend(root, 1).items():
            terms[target].append(Sql(tuple(pieces), sum(isinstance(piece, Sql) for piece in pieces)))
    return [total(terms[target]) for target in range(forest.width)]


def _branch(x: Sql, test: str, then: _Pieces, otherwise: _Pieces) -> _Pieces:
    return ["CASE WHEN ", x, f" {test} THEN ", *then, " ELSE ", *otherwise, " END"]
