"""The intervals `[lower, upper)` between rising cuts: which one holds a value, and how it is written."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import SupportsFloat

from dq_plugin.db.quoting import literal

_MOST_BRANCHES = 16
"""A CASE tries its branches in turn. Up to about so many, that is quicker than nesting another."""


def interval_sql(x: str, cuts: Sequence[float], missing: str = "NULL") -> str:
    """SQL for the position of the interval that holds `x`, from 0 to `len(cuts)`.

    NULL and NaN give `missing`. `x` is written once for each cut, so it should be a plain name.
    """

    def search(first: int, last: int) -> str:
        if last - first > _MOST_BRANCHES:
            middle = (first + last) // 2
            lower, upper = search(first, middle), search(middle + 1, last)
            return f"CASE WHEN {x} < {literal(cuts[middle])} THEN {lower} ELSE {upper} END"
        branches = "".join(f"WHEN {x} < {literal(cuts[i])} THEN {i} " for i in range(first, last))
        return f"CASE {branches}WHEN {x} <= {literal(math.inf)} THEN {last} ELSE {missing} END"

    return search(0, len(cuts))


def interval_labels(cuts: Sequence[SupportsFloat]) -> list[str]:
    """Each interval's label, with every digit of its edges, as `_dq_interval_label` writes it.

    >>> interval_labels([0.25, 3.0])
    ['[-inf, 0.25)', '[0.25, 3)', '[3, inf)']
    """
    edges = [str(edge).removesuffix(".0") for edge in (-math.inf, *cuts, math.inf)]
    return [f"[{lower}, {upper})" for lower, upper in pairwise(edges)]
