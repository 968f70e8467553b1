"""Another database's rows as text in a nameless file, and the DuckDB types that hold them exactly.

The file has PostgreSQL's text format for COPY. No cell has a raw tab or line end, so DuckDB reads it in
parallel, and NULL differs from every text. Its first column is `EDGE`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import IO

from duckdb import DuckDBPyConnection

from dq_plugin.db.fetching import row
from dq_plugin.db.parsers import ISO_DATES
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.types import DECIMAL_DIGITS
from dq_plugin.loading.layout import MAX_ROW_BYTES
from dq_plugin.loading.text import sql_path

EDGE = "_dq_edge"
"""1 for a row that the next extract will fetch again, and otherwise 0."""
NULL = r"\N"
ESCAPES = {"\b": r"\b", "\t": r"\t", "\n": r"\n", "\v": r"\v", "\f": r"\f", "\r": r"\r", "\0": r"\0"}
NUMBERS, MAYBE_DATES = "numbers", "maybe dates"
"""The types that only a column's values can settle."""
_DOUBLE_DIGITS = 15
_BEFORE_CHRIST = r"regexp_replace({0}, '^(\S+)(.*) BC$', '\1 (BC)\2')"
_SPELLINGS = {
    "BLOB": "unhex({0}[3:])",
    "INTERVAL": "replace({0}, '+', '')",
    **dict.fromkeys(
        ("DATE", "TIMESTAMP", "TIMESTAMPTZ"),
        f"CASE WHEN suffix({{0}}, 'C') THEN {_BEFORE_CHRIST} ELSE {{0}} END",
    ),
}
"""Where DuckDB spells a value otherwise."""


@dataclass(frozen=True)
class Field:
    """A column of a spool. A list is a JSON array of texts, and `type` is then that of its items."""

    name: str
    type: str
    is_list: bool = False
    note: str = ""
    may_be_nan: bool = True

    @property
    def cell(self) -> str:
        return identifier(self.name)

    @property
    def value(self) -> str:
        """SQL for the typed value."""
        is_escaped = self.is_list or self.type in ("VARCHAR", "JSON", "BLOB")
        text = _unescaped(self.cell) if is_escaped else self.cell
        spelt = _SPELLINGS.get(self.type, "{0}").format
        if self.is_list:
            return f"list_transform({_items(text)}, lambda _dq_x: CAST({spelt('_dq_x')} AS {self.type}))"
        return f"CAST({spelt(text)} AS {self.type})"

    def most(self, measure: Callable[[str], str]) -> str:
        """SQL for the largest measure of any of its numbers or dates."""
        if self.is_list:
            return f"max(list_max(list_transform({_items(self.cell)}, lambda _dq_x: {measure('_dq_x')})))"
        return f"max({measure(self.cell)})"

    def kept(self, type: str, why: str) -> "Field":
        return replace(self, type=type, note=f'"{self.name}" is kept as {type}: {why}.')


def spooled_rows(file: IO[bytes], fields: Sequence[Field], longest: int) -> str:
    """SQL for a table of the file's cells. `longest` is its longest row, in bytes."""
    columns = ", ".join(f"{literal(name)}: 'VARCHAR'" for name in (EDGE, *(each.name for each in fields)))
    return (
        f"read_csv({sql_path(file)}, columns = {{{columns}}}, delim = '\t', quote = '', escape = '', "
        rf"new_line = '\n', nullstr = '{NULL}', auto_detect = false, header = false, "
        f"hive_partitioning = false, max_line_size = {max(longest + 1, MAX_ROW_BYTES)})"
    )


def settled(con: DuckDBPyConnection, rows: str, fields: Sequence[Field]) -> list[Field]:
    """The fields with types that hold all their values, after one pass over those that are in doubt."""
    surveys = [_survey(each) for each in fields]
    if not any(surveys):
        return list(fields)
    found = row(con, f"SELECT {', '.join(f'[{x}]::INT[]' for x in map(', '.join, surveys))} FROM {rows}")
    return [_settle(*each) for each in zip(fields, found, strict=True)]


def _survey(field: Field) -> list[str]:
    measures: list[Callable[[str], str]] = []
    if field.type == NUMBERS or (field.type.startswith("DECIMAL") and field.may_be_nan):
        measures = [lambda x: f"({x} IN ('NaN', 'Infinity', '-Infinity'))::INT"]
    if field.type == NUMBERS:
        measures += [
            lambda x: rf"length(regexp_extract({x}, '^-?0*(\d*)', 1))",
            lambda x: f"length(split_part({x}, '.', 2))",
            lambda x: f"length(rtrim(split_part({x}, '.', 2), '0'))",
        ]
    if field.type == MAYBE_DATES:
        # A time is kept to the microsecond.
        finer = rf"regexp_matches({field.cell}, '\.\d{{6}}\d*[1-9]')"
        return [f"max({field.cell} IS NOT NULL AND (NOT {x.fits(field.cell)} OR {finer}))" for x in ISO_DATES]
    return [*map(field.most, measures), *[f"max(prefix({field.cell}, '[['))"] * field.is_list]


def _settle(field: Field, found: list[int | None]) -> Field:
    figures = [each or 0 for each in found]
    if field.is_list and figures.pop():
        return replace(field.kept("JSON", "its arrays have several dimensions"), is_list=False)
    if field.type == MAYBE_DATES:
        types = ("DATE", "TIMESTAMP", "TIMESTAMPTZ", "VARCHAR")
        return replace(field, type=types[[*figures, 0].index(0)])
    if field.type == NUMBERS:
        has_nan, whole, written, needed = figures
        # With no value to go by, later batches get room on both sides of the point.
        written = DECIMAL_DIGITS // 2 if found[0] is None else written
        scale = max(needed, min(written, DECIMAL_DIGITS - whole))
        digits, decimal = whole + needed, f"DECIMAL({DECIMAL_DIGITS}, {scale})"
    elif field.type.startswith("DECIMAL") and field.may_be_nan:
        has_nan, digits, decimal = figures[0], int(field.type[len("DECIMAL(") :].split(",")[0]), field.type
    else:
        return field
    if has_nan:
        return field.kept(
            "DOUBLE" if digits <= _DOUBLE_DIGITS else "VARCHAR", "no DECIMAL holds NaN or infinity"
        )
    if digits > DECIMAL_DIGITS:
        return field.kept(
            "VARCHAR", f"its numbers need {digits:,} digits, and a DECIMAL has {DECIMAL_DIGITS}"
        )
    return replace(field, type=decimal)


def _items(text: str) -> str:
    return f"""from_json({text}, '["VARCHAR"]')"""


def _unescaped(cell: str) -> str:
    part = "_dq_part"
    for sign, escape in ESCAPES.items():
        part = f"replace({part}, '{escape}', chr({ord(sign)}))"
    parts = rf"list_transform(string_split({cell}, '\\'), lambda _dq_part: {part})"
    return rf"CASE WHEN contains({cell}, '\') THEN array_to_string({parts}, '\') ELSE {cell} END"
