"""Columns with a closed list of values."""

from collections.abc import Iterator
from datetime import date

import numpy as np

from dq_plugin.db.quoting import literal, literals
from dq_plugin.db.wording import counted
from dq_plugin.loading.markers import is_one_of
from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.rules import Rule, cell_rule, percent
from dq_plugin.scanning.table import Table

_CONFIDENCE = 0.7
_MOST_VALUES = 60
"""Enough for the states of a country, or the weeks of a year."""
_LEAST_ROWS = 50
_UNSEEN = 0.002
"""The list is closed if no more than this share of new rows would bring a new value, by Good and Turing."""
_DROP, _DROP_IN_TEXT = 10, 100
"""A value is outside the list if it is so many times rarer than any in it. Names may honestly be rare."""
_STRAY_ROWS = 2
"""A text in more rows may be a rare category."""
_SCATTERED = 4
"""The most rows for each stray number, on average."""
_CORE = 0.75
"""The least share of the rows that the list covers."""


def learn(table: Table) -> Iterator[Rule]:
    for column in table.columns:
        if column.profile.is_personal or column.profile.type == "BOOLEAN" or column.family == "date":
            continue
        counts = {} if column.has_parent else column.trusted()
        total = sum(counts.values())
        if total < _LEAST_ROWS:
            continue
        strays = _strays(column, counts)
        accepted = [text for text in counts if text not in strays]
        once = sum(counts[text] == 1 for text in accepted)
        is_closed = (
            column.role in ("code", "flag", "constant")
            and once <= _UNSEEN * total
            and not column.follows_calendar
        )
        is_counted = column.holds_text or len(table.keys) == table.rows or len(accepted) <= 2
        if len(accepted) <= _MOST_VALUES and (strays or (is_closed and is_counted)):
            column.mend(dict.fromkeys(strays, accepted[0] if len(accepted) == 1 else None))
            usual = accepted[0] if len(accepted) == 1 else None
            values = counted(len(accepted), "usual value")
            allowed = sorted([*accepted, *_next_years(accepted, strays)])
            yield cell_rule(
                "accepted values",
                column,
                f"is one of its {values}" if len(accepted) > 1 else "has its one usual value",
                f"is none of its {values}" if len(accepted) > 1 else "differs from its one usual value",
                _CONFIDENCE,
                why=f"{percent(1 - sum(map(counts.__getitem__, strays)) / total)} of its cells are usual",
                has_kinds=column.family == "number",
                suggestion=literal(usual),
                where=f"NOT {is_one_of(column.text, allowed)}",
                macro=("dq_accepted_values", column.text, literals(allowed)),
            )


def _strays(column: Column, counts: dict[str, int]) -> set[str]:
    """The values after the first steep drop in the counts, if they are scattered."""
    texts, ns = list(counts), np.array(list(counts.values()))
    numbers = _whole_numbers(texts)
    if numbers is None and column.role not in ("code", "flag"):
        return set()
    drops = ns[:-1] >= (_DROP_IN_TEXT if numbers is None else _DROP) * ns[1:]
    drops &= np.cumsum(ns)[:-1] >= _CORE * ns.sum()
    for size in np.flatnonzero(drops[:_MOST_VALUES]) + 1:
        if numbers is None:
            if ns[size] <= _STRAY_ROWS and len(ns) - size <= _STRAY_ROWS * size:
                return set(texts[size:])
            continue
        core, rest = numbers[:size], numbers[size:]
        is_year = bool(np.all((core > 1900) & (core < 2100)))
        # Counts thin out one by one, and amounts pile up at 0, at a default or at a cap.
        is_run = (
            size >= 3
            and core.min() in (0, 1)
            and np.ptp(core) < 2 * size
            and ns[0] < 2 * _DROP * ns[size - 1]
        )
        is_outside = (rest < core.min()) | (rest > core.max())
        is_tail = (
            column.role == "amount" and abs(rest[0] - core).min() == 1 and ns[size] >= ns[size:].sum() / 4
        )
        is_scattered = ns[size:].mean() <= max(_SCATTERED, ns[size - 1] / _DROP_IN_TEXT / _DROP)
        is_list = is_year or is_run or (column.role != "amount" and size > 1)
        if is_list and is_outside.all() and is_scattered and not is_tail:
            return set(texts[size:])
    return set()


def _next_years(accepted: list[str], strays: set[str]) -> list[str]:
    """A list of recent years goes on."""
    numbers, now = _whole_numbers(accepted), date.today().year
    if numbers is None or not np.all((numbers > 1900) & (numbers <= now + 1)):
        return []
    last = accepted[int(numbers.argmax())]
    years = (f"{year}{last[4:]}" for year in range(int(numbers.max()) + 1, int(numbers.max()) + 3))
    return [each for each in years if each not in strays]


def _whole_numbers(texts: list[str]) -> np.ndarray | None:
    try:
        numbers = np.array(texts, float)
    except ValueError:
        return None
    return numbers if np.all(numbers == np.floor(numbers)) else None
