"""What the kinds of rule learn from: a sample of the rows, and each text column's counted values."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from dq_plugin.db.quoting import literal, shown
from dq_plugin.db.types import is_number, is_text
from dq_plugin.loading.markers import is_one_of
from dq_plugin.profiling import ColumnProfile
from dq_plugin.scanning.readings import Reading, choose_readings, converted

ROWS, KEY = "_dq_rows", "_dq_key"
"""The relation of the scanned rows, and its column with each row's key as text."""
BLANK, UNKNOWN = -1, -2
"""The codes of a blank cell, and of a wrong one whose right value is not known."""

_MOST_ROWS, _LEAST_ROWS, _MOST_CELLS = 50_000, 10_000, 2_000_000
"""The sample shows what holds in one row of a thousand. A wide table's is smaller, to bound the memory."""
MOST_VALUES = 600_000
"""The distinct values of a column that are counted in all the rows. With more, the sample's stand in."""


@dataclass(eq=False)
class Column:
    """A column, its SQL forms, and its cells in the sample.

    Attributes:
        texts, raw: The distinct texts, and each sampled row's position among them, or BLANK.
        counts: The rows of each text, commonest first. They are of the whole table, where that is affordable.
        family: "number" or "date" if the cells are or can be read as such, and otherwise "text".
        mended: The texts that a rule has found wrong, with the right one: "" for blank, None if not known.
        absent: Texts that honestly mean "no value" among numbers or dates, as 9999-12-31 for an open end.
        is_derived: Whether a rule has found that other columns determine it.
    """

    profile: ColumnProfile
    texts: list[str]
    raw: np.ndarray
    has_empty: bool
    counts: dict[str, int] = field(default_factory=dict)
    reading: Reading | None = None
    converted: np.ndarray = field(default_factory=lambda: np.empty(0))
    mended: dict[str, str | None] = field(default_factory=dict)
    absent: list[str] = field(default_factory=list)
    is_derived: bool = False

    @property
    def name(self) -> str:
        return self.profile.name

    @property
    def role(self) -> str:
        return self.profile.role

    @property
    def holds_text(self) -> bool:
        return is_text(self.profile.type)

    @property
    def family(self) -> str:
        if self.reading:
            return self.reading.family
        if self.profile.type.startswith(("DATE", "TIMESTAMP")):
            return "date"
        return "number" if is_number(self.profile.type) else "text"

    @property
    def is_amount(self) -> bool:
        return self.family == "number" and self.role == "amount"

    @property
    def is_identifier(self) -> bool:
        """Names and titles may be nearly unique too, but have no digits."""
        return self.role == "key" and all(any(map(str.isdigit, text)) for text in self.texts[:20])

    @property
    def sql(self) -> str:
        """The cell, or NULL if it is blank: NaN, or a text of nothing but spaces."""
        name = shown(self.name)
        if not self.has_empty:
            return name
        return (
            f"CASE WHEN trim({name}) <> '' THEN {name} END" if self.holds_text else f"nullif({name}, 'nan')"
        )

    @property
    def text(self) -> str:
        return self.sql if self.profile.type == "VARCHAR" else f"{self.sql}::VARCHAR"

    @property
    def value(self) -> str:
        """SQL for the cell as a number or a date."""
        value = converted(self.reading.parser, shown(self.name)) if self.reading else self.sql
        return f"CASE WHEN NOT {is_one_of(self.text, self.absent)} THEN {value} END" if self.absent else value

    @property
    def day(self) -> str:
        """SQL for a date's day."""
        return self.value if self.profile.type == "DATE" else f"({self.value})::DATE"

    @cached_property
    def codes(self) -> np.ndarray:
        """`raw`, with each wrong text mended."""
        places = {text: i for i, text in enumerate(self.texts)} if self.mended else {}
        recoded = np.append(np.arange(len(self.texts)), BLANK)
        for text in self.mended.keys() & places.keys():
            right = self.mended[text]
            recoded[places[text]] = BLANK if right == "" else places.get(right or "", UNKNOWN)
        return np.asarray(recoded[self.raw])

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each sampled row's number, or its date in days since 1970. A blank or wrong cell is NaN."""
        return np.asarray(np.append(self.converted, [np.nan, np.nan])[self.codes])

    def mend(self, wrong: Mapping[str, str | None]) -> None:
        """Let the later kinds see past these texts. An earlier suggestion stays."""
        self.mended |= {text: right for text, right in wrong.items() if self.mended.get(text) is None}
        for each in ("codes", "numbers"):
            self.__dict__.pop(each, None)

    def trusted(self) -> dict[str, int]:
        """`counts`, without the wrong texts."""
        return {text: n for text, n in self.counts.items() if text not in self.mended}


@dataclass
class Table:
    """`rows` counts all the rows, and `keys` names the sampled ones. `key` is the column that they come from.

    `reviewed` holds the rows that a person has checked, as they should be.
    """

    con: DuckDBPyConnection
    source: str
    rows: int
    key: str | None
    keys: list[str]
    columns: list[Column]
    reviewed: Sequence[Mapping[str, str | None]] = ()

    @property
    def unsampled(self) -> float:
        """The table's rows for each one in the sample."""
        return self.rows / len(self.keys)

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
    cells = ", ".join(f"{shown(each.name)}::VARCHAR" for each in profiles)
    keys, *sample = con.sql(
        f"SELECT {KEY}, {cells} FROM {ROWS} WHERE hash({KEY}) / 2 ** 64 <= {literal(size / rows)} "
        f"ORDER BY hash({cells}), {KEY}"
    ).to_arrow_table()
    columns = [_encode(profile, each) for profile, each in zip(profiles, sample, strict=True)]
    for column in columns:
        _count(con, column, is_whole=len(keys) == rows)
    readings = choose_readings(con, [(each.profile, each.counts) for each in columns if each.holds_text])
    for column in columns:
        column.reading = readings.get(column.name)
        if column.family != "text":
            column.converted = _convert(con, column)
    return Table(con, source, rows, key, keys.to_pylist(), columns)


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
        column.counts = dict(Counter(dict(zip(column.texts, counts.tolist(), strict=True))).most_common())
        return
    found = con.sql(
        f"SELECT {column.text} AS _dq_text, count(*) AS _dq_n FROM {ROWS} WHERE trim(_dq_text) <> '' "
        f"GROUP BY _dq_text ORDER BY _dq_n DESC, hash(_dq_text) LIMIT {2 * MOST_VALUES}"
    ).to_arrow_table()
    column.counts = dict(zip(found[0].to_pylist(), found[1].to_pylist(), strict=True))


def _convert(con: DuckDBPyConnection, column: Column) -> np.ndarray:
    value = converted(column.reading.parser, "cell") if column.reading else "cell"
    number = f"epoch(({value})::TIMESTAMP) / 86400" if column.family == "date" else f"({value})::DOUBLE"
    numbers = compute(con, number, column.texts).fill_null(np.nan).to_numpy()
    return np.where(np.isfinite(numbers), numbers, np.nan)


def compute(con: DuckDBPyConnection, expression: str, texts: Sequence[str]) -> pa.ChunkedArray:
    """An SQL expression of `cell`, for each of some texts."""
    cells = con.from_arrow(pa.table({"cell": pa.array(texts, pa.string())}))
    return cells.project(expression).to_arrow_table()[0]
