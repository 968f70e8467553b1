"""Where several sources report on the same things, learn how far each can be trusted.

This is truth discovery: a source that often agrees with the weighted majority gets more weight, in rounds.
"""

from collections.abc import Sequence

import numpy as np

from dq_plugin.db.quoting import literal
from dq_plugin.scanning.collisions import chance_pairs, equal_pairs, is_enforced
from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.table import Table

_MOST_SOURCES, _LEAST_ROWS = 200, 20
"""The most sources that a query lists, and the rows that each needs on average."""
_SEVERAL, _REPORTS = 3, 3
"""The least columns that are reported on, and the least reports on a thing, on average."""
_ROUNDS = 4
"""The weights hardly move after the second."""
_SPREAD, _LIFT = 0.05, 2
"""Sources differ if their agreement has this standard deviation, and so many times that of shuffled rows."""
_PRIOR_ROWS = 10
"""So many rows of even chances keep a source's agreement from 0 and 1."""


def commonest(groups: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the value with the most weight in its group. Negative codes have none, and get -1."""
    known = (groups >= 0) & (values >= 0)
    width = values.max() + 1
    pairs, pair = np.unique(groups[known] * width + values[known], return_inverse=True)
    order = np.argsort(np.bincount(pair, weights[known]), kind="stable")
    winners = np.full(groups.max() + 3, -1)
    winners[pairs[order] // width] = pairs[order] % width
    return np.asarray(winners[groups])


def weigh_sources(table: Table, given: Column, dependants: Sequence[Column]) -> str | None:
    """SQL for the weight of a row's vote on what `given` determines, if a column names its source."""
    groups = np.count_nonzero(np.bincount(given.codes[given.codes >= 0]))
    if len(dependants) < _SEVERAL or not _LEAST_ROWS <= groups <= len(given.raw) / _REPORTS:
        return None
    sources = [
        each
        for each in table.columns
        if each is not given and each not in dependants and each.role in ("code", "entity", "flag")
        if _REPORTS <= len(each.texts) <= min(_MOST_SOURCES, len(given.raw) / _LEAST_ROWS)
        # Numbered ones are years or visits, between which things honestly change.
        if sum(any(map(str.isdigit, text)) for text in each.texts) < len(each.texts) / 2
        # A source reports on a thing once.
        if is_enforced(equal_pairs([given, each]), chance_pairs([given], each))
    ]
    agreement = _agreement(given, dependants, np.ones(len(given.raw))) if sources else np.empty(0)
    source = max(sources, key=lambda each: _spread(each, agreement), default=None)
    if source is None or _spread(source, agreement) < max(
        _SPREAD, _LIFT * _spread(source, np.roll(agreement, 1))
    ):
        return None
    for _ in range(_ROUNDS):
        # The odds that a source is right.
        rates = _rates(source, agreement)
        odds = rates / (1 - rates)
        weights = (odds / odds[source.raw].mean()).round(3).clip(0.001)
        agreement = _agreement(given, dependants, weights[source.raw])
    cases = " ".join(
        f"WHEN {literal(text)} THEN {x:g}" for text, x in zip(source.texts, weights, strict=False)
    )
    return f"CASE {source.text} {cases} ELSE {weights[-1]:g} END"


def _agreement(given: Column, dependants: Sequence[Column], weights: np.ndarray) -> np.ndarray:
    """The share of each row's cells that are their group's commonest."""
    agreed = [(x.codes >= 0) & (x.codes == commonest(given.codes, x.codes, weights)) for x in dependants]
    return np.asarray(np.mean(agreed, axis=0))


def _spread(source: Column, agreement: np.ndarray) -> float:
    return float(_rates(source, agreement)[source.raw].std())


def _rates(source: Column, agreement: np.ndarray) -> np.ndarray:
    """Each source's agreement, with the blank one last."""
    places = source.raw % (size := len(source.texts) + 1)
    return np.asarray(
        (np.bincount(places, agreement, size) + _PRIOR_ROWS / 2)
        / (np.bincount(places, minlength=size) + _PRIOR_ROWS)
    )
