"""What the kinds that compare two dates or two amounts share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dq_plugin.db.quoting import literal
from dq_plugin.graph.signature import DAY
from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.rules import SECOND
from dq_plugin.scanning.tails import LEAST_ROWS

_SCREENED = 500
"""The rows on which closeness is measured."""
_EXTREME = 0.01
"""The share of a column, at either end, that is extreme."""
_PARTNERS = 6
"""A column is compared with so many others, the closest, so that rules grow in step with columns."""


@dataclass(frozen=True)
class Pair:
    """Two columns, as SQL and in the sampled rows where both are known. A time meets a date by its day."""

    first: Column
    second: Column
    sql: tuple[str, str]
    values: tuple[np.ndarray, np.ndarray]
    by_day: bool

    def stranger(self) -> str:
        """SQL for the first's weight as a suspect. It outweighs the second if it alone is among its column's
        most extreme values."""
        first, second = (
            f"{f'epoch({sql}) / {DAY:.0f}' if self.first.family == 'date' else sql} NOT BETWEEN "
            + " AND ".join(literal(float(f"{x:.6g}")) for x in np.quantile(values, [_EXTREME, 1 - _EXTREME]))
            for sql, values in zip(self.sql, self.values, strict=True)
        )
        return f"CASE WHEN {first} AND NOT {second} THEN 1 / {SECOND} ELSE {SECOND} END"

    def reversed(self) -> "Pair":
        return Pair(self.second, self.first, self.sql[::-1], self.values[::-1], self.by_day)


def close_pairs(columns: Sequence[Column]) -> Iterator[Pair]:
    """Each pair that is worth a look, with the column that is mostly the smaller first."""
    for i, j in _closest(columns):
        first, second = columns[i], columns[j]
        known = np.isfinite(first.numbers) & np.isfinite(second.numbers)
        if known.sum() < LEAST_ROWS:
            continue
        a, b = first.numbers[known], second.numbers[known]
        by_day = first.family == "date" and any(np.all(x == np.floor(x)) for x in (a, b))
        if by_day:
            a, b = np.floor(a), np.floor(b)
        pair = Pair(
            first, second, (first.day, second.day) if by_day else (first.value, second.value), (a, b), by_day
        )
        yield pair if np.sum(a > b) <= np.sum(a < b) else pair.reversed()


def _closest(columns: Sequence[Column]) -> list[tuple[int, int]]:
    if len(columns) < 2:
        return []
    values = np.array([each.numbers[:_SCREENED] for each in columns])
    found = set()
    for i, own in enumerate(values):
        known = np.isfinite(values) & np.isfinite(own) & ((values != 0) | (own != 0))
        scale = 1 if columns[i].family == "date" else abs(values) + abs(own) + 1e-300
        distances = np.sum(abs(values - own) / scale, axis=1, where=known) / (known.sum(axis=1) + 1e-9)
        found |= {
            (min(i, j), max(i, j))
            for j in np.argsort(distances, kind="stable")[: _PARTNERS + 1].tolist()
            if j != i
        }
    return sorted(found)
