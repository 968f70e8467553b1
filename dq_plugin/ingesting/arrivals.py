"""A batch's rows as they came, from any source, in the temporary table `_dq_cells`."""

import hashlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.fetching import column_types, row, value
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.types import is_nested, is_number
from dq_plugin.loading import Options
from dq_plugin.loading.cells import Cells, stage_cells, trimmed
from dq_plugin.loading.columns import typed_select
from dq_plugin.loading.markers import is_one_of
from dq_plugin.loading.names import Name, read_names
from dq_plugin.loading.records import RECORDS, parquet_select, reading_errors, stage_untyped
from dq_plugin.loading.sources import opened

RAGGED = "_dq_ragged"
BOOKKEEPING = {"dq_batch": "BIGINT", "dq_row": "BIGINT", "dq_reasons": "VARCHAR[]", "dq_line": "VARCHAR"}
"""The columns that stand beside the cells of a row that is kept out."""


@dataclass(frozen=True)
class Column:
    """A column of `_dq_cells`. All but `type` are SQL."""

    cell: str
    type: str
    text: str  # as a person would see it
    spelling: str  # to parse: a number that came as a number reads only one way


@dataclass(frozen=True)
class Arrival:
    """The staged rows. Those with too few or too many fields are apart, in the table `RAGGED`.

    Attributes:
        stated: The types that the source states. None for a CSV file or a workbook.
        place: SQL for a row's number in its source.
    """

    columns: dict[str, Column]
    separator: str = ","
    stated: dict[str, str] | None = None
    in_workbook: bool = False
    place: str = "number"
    notes: list[str] = field(default_factory=list)

    def count(self, con: DuckDBPyConnection) -> int:
        return int(value(con, f"SELECT count(*) + (SELECT count(*) FROM {RAGGED}) FROM _dq_cells"))

    def digest(self, con: DuckDBPyConnection, salt: str | None = None) -> str:
        """Equal for equal cells, in any order of rows and columns. DuckDB's own hash varies by version."""
        names = sorted(self.columns, key=str.lower)
        cells = ", ".join(f"coalesce({self.columns[name].text}, chr(30))" for name in names)
        rows = (
            f"SELECT concat_ws(chr(31), {cells}) AS line FROM _dq_cells UNION ALL SELECT line FROM {RAGGED}"
        )
        # Only a sum of BIGINTs is both exact and quick.
        sums = row(con, f"SELECT count(*), sum((md5_number(line) >> 65)::BIGINT) FROM ({rows})")
        return hashlib.sha256(repr([[name.lower() for name in names], sums, salt]).encode()).hexdigest()

    def guess_types(
        self, con: DuckDBPyConnection, names: Collection[str], options: Options
    ) -> tuple[dict[str, str], list[str]]:
        """The types that `dq load` would give some columns, and its notes on all but markers."""
        if not names:
            return {}, []
        as_text = tuple(name for name in names if name.lower() in map(str.lower, options.text))
        if self.stated is not None:
            return {x: "VARCHAR" if x in as_text else self.stated.get(x, "VARCHAR") for x in names}, []
        cells = Cells({x: self.columns[x].cell for x in names}, 0, self.separator, self.in_workbook, [])
        select, notes = typed_select(con, cells, replace(options, text=as_text), as_found=False)
        return column_types(con, f"({select})"), [x for x in notes if not x.endswith(" as NULL.")]

    def meaning(self, name: str) -> Name:
        """What a column's name suggests. All are read at once, as that takes a connection."""
        return read_names(*self.columns)[list(self.columns).index(name)]

    def blank(self, con: DuckDBPyConnection, names: Collection[str]) -> list[str]:
        """Those of some columns that have no value."""
        if not names:
            return []
        texts = (self.columns[name].text for name in names)
        counts = ", ".join(f"count(*) FILTER (NOT {is_one_of(text)})" for text in texts)
        return [x for x, n in zip(names, row(con, f"SELECT {counts} FROM _dq_cells"), strict=True) if not n]


def from_file(con: DuckDBPyConnection, path: Path, options: Options) -> Arrival:
    with opened(path) as source:
        if source.format in ("csv", "workbook"):
            cells = stage_cells(con, source, options, ragged=RAGGED)
            columns = {name: Column(x, "VARCHAR", x, cells.spelling(x)) for name, x in cells.columns.items()}
            return Arrival(_named(columns), cells.separator, in_workbook=cells.typed, notes=cells.notes)
        if any(x is not None for x in (options.sheet, options.separator, options.header, options.footer)):
            raise SettingError(f"{path} states its own columns. Leave out the settings for CSV and .xlsx.")
        if source.format == "parquet":
            with reading_errors(source):
                return from_select(con, parquet_select(source), options, source.notes)
        types, _ = stage_untyped(con, source, options.encoding)
        return replace(
            from_select(con, f"FROM temp.{RECORDS}", options, source.notes), stated=_storable(types)
        )


def from_select(con: DuckDBPyConnection, select: str, options: Options, notes: list[str]) -> Arrival:
    """Rows that have types of their own."""
    types = _storable(column_types(con, f"({select})"))
    columns = {name: _typed(f"c{i}", each) for i, (name, each) in enumerate(types.items())}
    cells = ", ".join(
        f"{_unless_null(_typed(identifier(name), x.type), options)}::{x.type} AS {x.cell}"
        for name, x in columns.items()
    )
    con.execute(
        f"CREATE TEMP TABLE _dq_cells AS SELECT row_number() OVER () AS number, {cells} FROM ({select})"
    )
    con.execute(f"CREATE TEMP TABLE {RAGGED} AS SELECT *, '' AS line FROM _dq_cells LIMIT 0")
    return Arrival(_named(columns), stated=types, notes=notes)


def from_kept(
    con: DuckDBPyConnection, rows: str, names: list[str], options: Options, settings: Mapping[str, Any]
) -> Arrival:
    """Rows that were held or quarantined, as they are now. `settings` are the Arrival's first ones."""
    texts = {name: _typed(f"{identifier(name)}::VARCHAR", "VARCHAR") for name in names}
    cells = ", ".join(f"{_unless_null(x, options)} AS c{i}" for i, x in enumerate(texts.values()))
    ordered = f"SELECT dq_row, dq_line AS line, {cells} FROM {rows} ORDER BY dq_row, rowid"
    con.execute(f"CREATE TEMP TABLE _dq_cells AS SELECT row_number() OVER () AS number, * FROM ({ordered})")
    con.execute(f"CREATE TEMP TABLE {RAGGED} AS FROM _dq_cells WHERE line IS NOT NULL")
    con.execute("DELETE FROM _dq_cells WHERE line IS NOT NULL")
    stated = settings["stated"] or {}
    columns = {
        name: replace(
            _typed(f"c{i}", "DOUBLE" if is_number(stated.get(name, "")) else "VARCHAR"), type="VARCHAR"
        )
        for i, name in enumerate(names)
    }
    return Arrival(columns, place="dq_row", **settings)


def _storable(types: Mapping[str, str]) -> dict[str, str]:
    """A column or a list that holds only NULL has a type that can hold nothing else."""
    return {name: re.sub(r'"NULL"(?! )', "VARCHAR", each) for name, each in types.items()}


def _typed(cell: str, sql_type: str) -> Column:
    text, is_numeric = f"{cell}::VARCHAR", literal(is_number(sql_type))
    if sql_type == "JSON":
        text = f"json_extract_string({cell}, '$')"
        is_numeric = f"json_type({cell}) IN ('DOUBLE', 'BIGINT', 'UBIGINT')"
    elif sql_type == "TIMESTAMP WITH TIME ZONE":
        text = f"regexp_replace(timezone('UTC', {cell})::VARCHAR, '\\d$', '\\0+00')"
    elif is_nested(sql_type):
        text = f"to_json({cell})::VARCHAR"
    spelling = f"nullif(trim({text}), '')" if sql_type != "VARCHAR" else trimmed(text)
    if is_numeric != "false":
        # With a fourth decimal, the point of 1.234 cannot be taken for a mark between thousands.
        spelling = f"CASE WHEN {is_numeric} AND {text} LIKE '%.___' THEN {text} || '0' ELSE {spelling} END"
    return Column(cell, sql_type, text, spelling)


def _unless_null(column: Column, options: Options) -> str:
    if not options.null:
        return column.cell
    return f"(CASE WHEN NOT {is_one_of(column.text, options.null)} THEN {column.cell} END)"


def _named(columns: dict[str, Column]) -> dict[str, Column]:
    for name in columns:
        if name.lower() in BOOKKEEPING or re.match("(?i)_dq_|(rowid|dq_replaced)$", name):
            raise DataError(f'The column name "{name}" is kept for the plugin\'s own use. Rename the column.')
    return columns
