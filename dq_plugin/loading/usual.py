"""What the ordinary rows of `_dq_cells` look like, to tell other lines from them."""

import re
from dataclasses import dataclass
from typing import Self

from duckdb import DuckDBPyConnection

from dq_plugin.loading.markers import MARKERS

FIGURE = r"\S*\d\S*( [^A-Za-z]*)?"
"""A number, a date or a code."""
_ROWS = 200  # Enough to show a column that is only sometimes empty.
_MOST = 0.9  # A column of figures may have a few errors.


@dataclass(frozen=True)
class Usual:
    """For each column, whether it holds figures, and whether it is never empty."""

    holds_figures: list[bool]
    is_filled: list[bool]

    @classmethod
    def of(cls, con: DuckDBPyConnection, condition: str = "true") -> Self:
        """From the first rows that meet a condition."""
        found = con.execute(f"SELECT COLUMNS('^c') FROM temp._dq_cells WHERE {condition} LIMIT {_ROWS}")
        columns = list(zip(*found.fetchall(), strict=True)) or [(None,)] * len(found.description)
        return cls(list(map(_are_figures, columns)), list(map(all, columns)))


def _are_figures(cells: tuple[str | None, ...]) -> bool:
    texts = [text for text in cells if text and text not in MARKERS and "\n" not in text]
    return sum(bool(re.fullmatch(FIGURE, text)) for text in texts) > _MOST * len(texts)
