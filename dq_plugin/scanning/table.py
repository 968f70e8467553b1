"""What the kinds of rule learn from: a sample of the rows, and each text column's counted values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from dq_plugin.db.quoting import literal, shown
from dq_plugin.db.types import is_text
from dq_plugin.graph.signature import DAY
from dq_plugin.profiling import ColumnProfile
from dq_plugin.scanning.associations import Associations
from dq_plugin.scanning.columns import BLANK, Column, is_written
from dq_plugin.scanning.readings import choose_readings, converted

ROWS, KEY = "_dq_rows", "_dq_key"
"""The relation of the scanned rows, and its column with each row's key as text."""

_MOST_ROWS, _LEAST_ROWS, _MOST_CELLS = 50_000, 10_000, 2_000_000
"""The sample shows what holds in one row of a thousand. A wide table's is smaller, to bound the memory."""
MOST_VALUES = 600_000
"""The distinct values of a column that are counted in all the rows. With more, the sample's stand in."""


@dataclass
class Table:
    """`rows` counts all the rows, and `keys` names the sampled ones. `key` is the column that they come from.

    `is_sampled` is the SQL condition that picked them.
    `reviewed` holds the rows that a person has checked, as they should be. `slips` counts the cells
    that have been found misspelt.
    """

    con: DuckDBPyConnection
    source: str
    rows: int
    key: str | None
    keys: list[str]
    is_sampled: str
    columns: list[Column]
    reviewed: Sequence[Mapping[str, str | None]] = ()
    slips: int = 0

    @property
    def unsampled(self) -> float:
        """The table's rows for each one in the sample."""
        return self.rows / len(self.keys)

    @cached_property
    def associations(self) -> Associations:
        """Of the columns as they have been mended when this is first read."""
        return Associations(self.columns)

    def text_columns(self) -> Iterator[Column]:
        return (each for each in self.columns if each.holds_text and each.counts)

    def amounts(self) -> list[Column]:
        return [each for each in self.columns if each.is_amount]

    def dates(self) -> list[Column]:
        return [each for each in self.columns if each.family == "date"]


def read_table(
    con: DuckDBPyConnection, source: str, key: str | None, profiles: Sequence[ColumnProfile]
) -> Table:
    """Sample the relation `ROWS`. A hash of the key picks the rows, so their order plays no part."""
    rows = profiles[0].n
    size = int(np.clip(_MOST_CELLS // len(profiles), _LEAST_ROWS, _MOST_ROWS))
    is_sampled = f"hash({KEY}) / 2 ** 64 <= {literal(size / rows)}"
    cells = ", ".join(f"{shown(each.name)}::VARCHAR" for each in profiles)
    keys, *sample = con.sql(
        f"SELECT {KEY}, {cells} FROM {ROWS} WHERE {is_sampled} ORDER BY hash(hash(row({cells}))), {KEY}"
    ).to_arrow_table()
    columns = [_encode(profile, each) for profile, each in zip(profiles, sample, strict=True)]
    for column in columns:
        _count(con, column, is_whole=len(keys) == rows)
    readings = choose_readings(con, [(each.profile, each.counts) for each in columns if each.holds_text])
    for column in columns:
        column.reading = readings.get(column.name)
        if column.family != "text":
            column.converted = _convert(con, column)
    return Table(con, source, rows, key, keys.to_pylist(), is_sampled, columns)


def _encode(profile: ColumnProfile, cells: pa.ChunkedArray) -> Column:
    encoded = cells.combine_chunks().dictionary_encode()
    texts = encoded.dictionary.to_pylist()
    if is_text(profile.type):
        empty = np.array([not text.strip(" ") for text in texts], bool)
    else:
        empty = np.array([text in ("nan", "-nan") for text in texts], bool)
    recoded = np.append(np.where(empty, BLANK, np.cumsum(~empty) - 1), BLANK)
    raw = recoded[encoded.indices.fill_null(-1).to_numpy()]
    kept = [text for text, is_empty in zip(texts, empty, strict=True) if not is_empty]
    return Column(profile, kept, raw, bool(empty.any()))


def _count(con: DuckDBPyConnection, column: Column, *, is_whole: bool) -> None:
    if is_whole or not column.holds_text or column.profile.distinct_values > MOST_VALUES:
        counts = np.bincount(column.raw[column.raw >= 0], minlength=len(column.texts))
        order = np.argsort(-counts, kind="stable")
        column.counts = dict(
            zip([column.texts[i] for i in order.tolist()], counts[order].tolist(), strict=True)
        )
        return
    found = con.sql(
        f"SELECT {column.text} AS _dq_text, count(*) AS _dq_n FROM {ROWS} WHERE {is_written('_dq_text')} "
        f"GROUP BY _dq_text ORDER BY _dq_n DESC, hash(_dq_text) LIMIT {2 * MOST_VALUES}"
    ).to_arrow_table()
    column.counts = dict(zip(found[0].to_pylist(), found[1].to_pylist(), strict=True))


def _convert(con: DuckDBPyConnection, column: Column) -> np.ndarray:
    value = converted(column.reading.parser, "cell") if column.reading else "cell"
    number = f"epoch(({value})::TIMESTAMP) / {DAY:.0f}" if column.family == "date" else f"({value})::DOUBLE"
    numbers = compute(con, number, column.texts).fill_null(np.nan).to_numpy()
    return np.where(np.isfinite(numbers), numbers, np.nan)


def compute(con: DuckDBPyConnection, expression: str, texts: Sequence[str]) -> pa.ChunkedArray:
    """An SQL expression of `cell`, for each of some texts."""
    cells = con.from_arrow(pa.table({"cell": pa.array(texts, pa.string())}))
    return cells.project(expression).to_arrow_table()[0]
