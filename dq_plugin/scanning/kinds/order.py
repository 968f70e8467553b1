"""One date is never before another, or one amount never above another."""

from collections.abc import Iterator

import numpy as np

from dq_plugin.db.quoting import literal
from dq_plugin.scanning.pairs import Pair, close_pairs
from dq_plugin.scanning.rules import SECOND, Rule, Suspect, falling, percent, sentence
from dq_plugin.scanning.table import Table

_MOST_DATES, _MOST_AMOUNTS = 0.12, 0.02
"""The share of rows that may be out of order. Amounts are in order by accident more often than dates are."""
_LIFT = 4
"""Were the columns unrelated, so many times more rows would be out of order."""
_SHARP = 0.12
"""Of the rows nearest the boundary, at most this share is past it. A tail that merely crosses has 25%."""
_ROUNDING, _MONEY = 0.05, 10
"""Instalments leave a few cents over. That is allowed where amounts are as large as money is."""
_PILED = 0.05
"""The share of rows in which one amount reaches the other, if that is its limit."""
_SAME, _UNFLAGGED = 0.99, 0.45
"""Columns that are equal in this share of rows may honestly differ. That is evidence for other rules."""
_FLAGGED_AMOUNTS = 0.012
"""Refunds and late fees honestly put about one amount in a hundred out of order."""
_AT_RANDOM = 1.4
"""Mistakes are hardly more frequent near the boundary than elsewhere."""
_REACHES, _FEW = 0.9, 10
"""An amount reaches another from this share of it. One with so few values is a count."""
_VARIED = 0.25
"""Two columns that are nearly constant would be equal in shuffled rows too."""


def learn(table: Table) -> Iterator[Rule]:
    for pair in [*close_pairs(table.dates()), *close_pairs(table.amounts())]:
        low, high = pair.values
        is_date = pair.first.family == "date"
        # Amounts that were computed differ by their rounding.
        slack = _ROUNDING if not is_date and np.any(low % 1) and np.median(high) > _MONEY else 0
        out = int(np.sum(low > high + slack))
        by_chance = int(np.sum(low > np.roll(high, 1)))
        if (same := np.mean(low == high)) >= _SAME and by_chance > _VARIED * len(low):
            yield _equal(pair, float(same))
        elif out > (_MOST_DATES if is_date else _MOST_AMOUNTS) * len(low) or (
            out and by_chance < _LIFT * out
        ):
            continue
        elif _is_sharp(high + slack - low, out) and (is_date or _is_limit(low, high, by_chance)):
            yield _ordered(pair, out / len(low), slack)


def _is_sharp(gaps: np.ndarray, out: int) -> bool:
    nearest = gaps[np.argsort(abs(gaps), kind="stable")[: 4 * out + 10]]
    return bool(np.mean(nearest < 0) <= max(_SHARP, _AT_RANDOM * out / len(gaps)))


def _is_limit(low: np.ndarray, high: np.ndarray, by_chance: int) -> bool:
    """Whether rows pile up at the boundary, or reach up to it. Small counts meet by chance."""
    reaching = (low > 0) & (low <= high) & (low >= _REACHES * high)
    return bool(reaching.mean() >= _PILED and by_chance >= _PILED * len(low) and len(np.unique(low)) > _FEW)


def _ordered(pair: Pair, share: float, slack: float) -> Rule:
    is_date = pair.first.family == "date"
    # People say that the later date is too early, and that the smaller amount is too large.
    blamed, other = (pair.second, pair.first) if is_date else (pair.first, pair.second)
    word = "before" if is_date else "above"
    return Rule(
        kind="order",
        columns=[blamed, other],
        description=f"{blamed.name} is not {word} {other.name}",
        problem=f"{blamed.name} is {word} {other.name}",
        note=sentence(f"{{}} is {word} {{}}. In {percent(1 - share)} of rows it is not", blamed, other),
        confidence=falling(0.92, share, _MOST_DATES) if is_date else falling(0.85, share, _FLAGGED_AMOUNTS),
        suspects=[Suspect(blamed), Suspect(other, weight=(pair if is_date else pair.reversed()).stranger())],
        where=f"{pair.sql[1]} < {pair.sql[0]}"
        if is_date
        else f"{pair.sql[0]} > {pair.sql[1]}{f' + {slack}' * bool(slack)}",
        most_share=2 * (_MOST_DATES if is_date else _MOST_AMOUNTS),
        has_kinds=not is_date,
    )


def _equal(pair: Pair, share: float) -> Rule:
    first, second = pair.first, pair.second
    is_alike = first.profile.type == second.profile.type
    return Rule(
        kind="equality",
        columns=[second, first],
        description=f"{second.name} equals {first.name}",
        problem=f"{second.name} differs from {first.name}",
        note=sentence(
            "{} differs from {}; in {} of rows they are equal", second, first, literal(percent(share))
        ),
        confidence=_UNFLAGGED,
        suspects=[
            Suspect(second, first.text if is_alike else "NULL"),
            Suspect(first, second.text if is_alike else "NULL", SECOND),
        ],
        where=f"{pair.sql[0]} <> {pair.sql[1]}",
        most_share=2 * (1 - _SAME),
    )
