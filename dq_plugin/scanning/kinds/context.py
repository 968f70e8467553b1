"""An amount that is wrong for its code, or out of proportion to another amount.

The limits come from the tails of the rows' own deviations, and not from a share of rows to flag.
"""

from collections.abc import Iterator

import numpy as np

from dq_plugin.db.quoting import literal
from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.rules import LESS_LIKELY, SECOND, Lookup, Rule, Suspect, sentence
from dq_plugin.scanning.table import Table

_CONFIDENCE = 0.65
_LEAST_ROWS, _GROUP_ROWS = 200, 6
"""The rows that show a tail, and those that show a median."""
_SCREENED = 2000
_LEFT = 0.7
"""A code or another amount tells about an amount if it leaves no more than this share of its spread."""
_HONEST = 0.25
"""The share of the rows beyond a limit that the honest tail may explain."""
_DOUBT, _STEPS = 4, 30
"""The honest rows that a tail is taken to have in its first step, even if the sample shows none."""
_LEAST_FACTOR = 4
"""Prices honestly differ by less."""
_REMAINDER = 100
"""A low limit of a hundredth or less is none."""
_MOST_CODES, _TWINS = 20, 0.8
"""The codes that are tried, and the strength at which two stand for each other."""
_FEW, _SMALL = 10, 100
"""Ratios mean little for an amount with so few values, or for whole numbers this small, such as ages."""
_TAIL, _LONGEST_TAIL = (0.8, 0.9, 0.98), 6
"""The quantiles that measure a tail. An exponential one's second step is 2.3 times its first, and no honest
one's is over `_LONGEST_TAIL` times."""
_SHRINKS = 0.3, 0.9
"""The least and most by which an honest tail is taken to shrink in a step, as few rows measure it badly."""


def learn(table: Table) -> Iterator[Rule]:
    logs = {
        x: x.logs for x in table.amounts() if not _is_count(x) and np.isfinite(x.logs).sum() >= _LEAST_ROWS
    }
    codes = [x for x in table.columns if x.role in ("code", "entity", "flag")][:_MOST_CODES]
    strengths = table.associations.strengths
    related: set[frozenset[Column]] = set()
    for column, own in logs.items():
        left = {x: left_by_code(own, x.codes) for x in codes}
        best = min(left, key=left.__getitem__, default=None)
        if best and left[best] <= _LEFT:
            # A code and its description each have a rule, so that the amount can tell which of them is wrong.
            twins = [
                x
                for x in codes
                if min(strengths.get(a, {}).get(b, 0) for a, b in ((x, best), (best, x))) > _TWINS
            ]
            for code in (best, *twins[:1]):
                yield from _by_code(column, own, code)
        others = (x for x in logs if x is not column)
        other = min(others, key=lambda x: _left(own[:_SCREENED], logs[x][:_SCREENED]), default=None)
        if other and frozenset((column, other)) not in related and _left(own, logs[other]) <= _LEFT / 2:
            related.add(frozenset((column, other)))
            yield from _by_amount(column, other, own - logs[other])


def _is_count(column: Column) -> bool:
    values = column.converted[np.isfinite(column.converted)]
    return len(values) <= _FEW or bool(np.all(values % 1 == 0) and np.median(values) < _SMALL)


def _left(logs: np.ndarray, expected: np.ndarray) -> float:
    """The share of the spread that is left."""
    known = np.isfinite(logs - expected)
    if known.sum() < _LEAST_ROWS / 2:
        return 1
    # Mistakes count as no more than twice what nine rows in ten stay within.
    left, whole = (abs(x - np.median(x)) for x in ((logs - expected)[known], logs[known]))
    left, whole = (np.sqrt(np.mean(x.clip(max=2 * np.quantile(x, 0.9)) ** 2)) for x in (left, whole))
    return float(left / whole) if whole else 1


def left_by_code(logs: np.ndarray, codes: np.ndarray) -> float:
    """By each group's mean, leave-one-out."""
    known = np.isfinite(logs) & (codes >= 0)
    logs, codes = logs[known], codes[known]
    n, sums = np.bincount(codes)[codes], np.bincount(codes, logs)[codes]
    if np.sum(n >= _GROUP_ROWS) < len(n) / 2:
        return 1
    return _left(logs, np.where(n >= _GROUP_ROWS, (sums - logs) / np.maximum(n - 1, 1), np.nan))


def _limits(deviations: np.ndarray) -> tuple[float, float]:
    """The factors below and above the usual, beyond which the honest tail explains few of the rows."""
    low, high = (float(f"{np.exp(_reach(side * deviations)):.2g}") for side in (-1, 1))
    # Where amounts honestly go down to a hundredth, as a remainder does, they go down to a cent.
    return (low if low < _REMAINDER else np.inf), high


def _reach(deviations: np.ndarray) -> float:
    """Go outwards in steps. An honest tail shrinks by one ratio at each, and the rest are mistakes."""
    inner, middle, outer = np.quantile(deviations, _TAIL)
    # With mistakes in over 2% of the rows, the last quantile is theirs.
    outer = min(outer, max(middle + _LONGEST_TAIL * (middle - inner), np.log(_LEAST_FACTOR)))
    step = max(outer - inner, np.log(_LEAST_FACTOR) / 4) / 2
    edges = outer + step * np.arange(-1, _STEPS)
    beyond = np.array([np.sum(deviations > each) for each in edges])
    bands = -np.diff(beyond)
    for i in np.flatnonzero(edges[2:] >= np.log(_LEAST_FACTOR)) + 2:
        ratio = np.clip((bands[i - 1] + 1) / (bands[i - 2] + 2), *_SHRINKS)
        honest = (bands[i - 1] + bands[i - 2] * ratio) / 2 * ratio / (1 - ratio)
        if honest + _DOUBT * 0.5**i <= _HONEST * max(beyond[i], 1):
            return float(edges[i])
    return float(min(max(edges[-1], deviations.max() + step), 30))


def _by_code(column: Column, logs: np.ndarray, code: Column) -> Iterator[Rule]:
    known = np.isfinite(logs) & (code.codes >= 0)
    groups, logs = code.codes[known], logs[known]
    sizes = np.bincount(groups)
    middles = (np.cumsum(sizes) - sizes + sizes // 2).clip(max=len(logs) - 1)
    medians = logs[np.lexsort((logs, groups))][middles]
    is_firm = sizes >= _GROUP_ROWS
    low, high = _limits((logs - medians[groups])[is_firm[groups]])
    entries = {code.texts[i]: (f"{np.exp(medians[i]):.10g}", _CONFIDENCE) for i in np.flatnonzero(is_firm)}
    ratio = f"{column.value} / dq_expected::DOUBLE"
    yield Rule(
        kind="context",
        columns=[column, code],
        description=f"{column.name} is {1 / low:.2g} to {high:g} times the median for its {code.name}",
        problem=f"{column.name} is far from what is usual for its {code.name}",
        note=sentence("{} is far from the {} that is usual for {}", column, "dq_expected", code),
        confidence=_CONFIDENCE,
        suspects=[Suspect(column), Suspect(code, weight=LESS_LIKELY)],
        lookup=Lookup(code.text, entries),
        has_kinds=True,
        where=f"{column.value} > 0 AND {ratio} NOT BETWEEN {1 / low:.2g} AND {high:g}",
    )


def _by_amount(column: Column, other: Column, deviations: np.ndarray) -> Iterator[Rule]:
    deviations = deviations[np.isfinite(deviations)]
    middle = float(np.median(deviations))
    below, above = _limits(deviations - middle)
    low, high = (f"{np.exp(middle) * each:.2g}" for each in (1 / below, above))
    # The one that is further from its own median is the likelier mistake.
    far = [
        f"abs(ln(greatest({x.value}, 1e-300) / {literal(float(np.exp(np.nanmedian(x.logs))))}))"
        for x in (column, other)
    ]
    yield Rule(
        kind="proportion",
        columns=[column, other],
        description=f"{column.name} is {float(low):,g} to {float(high):,g} times {other.name}",
        problem=f"{column.name} is out of proportion to {other.name}",
        note=sentence(
            "{} is out of proportion to {}; it is usually {} times that",
            column,
            other,
            literal(f"{float(f'{np.exp(middle):.2g}'):,g}"),
        ),
        confidence=_CONFIDENCE,
        suspects=[
            Suspect(column),
            Suspect(other, weight=f"CASE WHEN {far[1]} > {far[0]} THEN 1 / {SECOND} ELSE {SECOND} END"),
        ],
        where=f"{column.value} > 0 AND {other.value} > 0 "
        f"AND {column.value} / nullif({other.value}, 0) NOT BETWEEN {low} AND {high}",
        has_kinds=True,
    )
