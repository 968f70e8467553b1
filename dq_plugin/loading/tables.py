"""Create a table from a file, whole or not at all."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from dq_plugin.catalog import objects
from dq_plugin.db import sqlfiles
from dq_plugin.db.connections import require_writable
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import DatabaseError, SettingError
from dq_plugin.db.fetching import column_types, row, value
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.transactions import transaction
from dq_plugin.db.wording import counted
from dq_plugin.loading.cells import Text, copied, stage_text, staging
from dq_plugin.loading.columns import typed_select
from dq_plugin.loading.extracts import Extract, fetched, source_of
from dq_plugin.loading.options import Options
from dq_plugin.loading.records import RECORDS, json_select, parquet_select, reading_errors
from dq_plugin.loading.sampled import load_by_sample
from dq_plugin.loading.sources import opened
from dq_plugin.loading.text import is_plain

# These tables may come later, and their names must be free then.
_RESERVED = re.compile(
    "_dq_|dq_(models|activations|runs|results|failures|verdicts|alerts|batches)$", re.IGNORECASE
)


@dataclass(frozen=True)
class Loaded:
    """A loaded table: its row count, each column's type, and what the user should know of how it was read."""

    table: str
    rows: int
    columns: dict[str, str]
    notes: list[str]

    def __str__(self) -> str:
        width = max(map(len, self.columns))
        return "\n".join(
            [
                f"Loaded {counted(self.rows, 'row')} into {identifier(self.table)}.",
                *(f"  {name:{width}}  {sql_type}" for name, sql_type in self.columns.items()),
                *self.notes,
            ]
        )


@with_default_settings
def load(
    con: duckdb.DuckDBPyConnection,
    table: str,
    file: str | Path,
    *,
    replace: bool = False,
    encoding: str = "utf-8",
    sheet: str | None = None,
    separator: str | None = None,
    header: int | None = None,
    footer: int | None = None,
    totals: str | None = None,
    multiline: bool = False,
    decimal: str | None = None,
    date_format: str | Sequence[str] | None = None,
    text: str | Sequence[str] = (),
    null: str | Sequence[str] | None = None,
    source_table: str | None = None,
    query: str | None = None,
    watermark: str | None = None,
    since: object = None,
) -> Loaded:
    """Load a file, or rows of another database, into a new table. A failure leaves the database as it was.

    Args:
        table: The name as it is written. `risk.loans` goes into the schema `risk` if there is one.
        file: A CSV, .xlsx, Parquet or JSON file, or a SQLAlchemy URL, with `${NAME}` from the environment.
        source_table: The table or view to read from a URL. The default has the name of `table`.
        query: A SELECT to run there instead.
        watermark, since: Read only the rows whose `watermark` column is at least `since`, or NULL.
        replace: Replace a table of that name. The plugin's own tables are never replaced.
        encoding: The encoding of a CSV or JSON file.
        sheet: A workbook's sheet. The default is the first visible one with a table.
        separator: The field separator of a CSV file. The default is a comma, semicolon, tab or bar, whichever
            fits.
        header: The row with the column names, from 1, or 0 for none. The default skips any title.
        footer: How many rows to leave out at the end. It is an error if they start with a record.
        totals: "drop" leaves out totals, subtotals, trailers and repeated headers, each of which is otherwise
            an error. "keep" looks for none, and does not check what `footer` leaves out.
        multiline: Accept a quoted value whose lines look like rows, as they do between two stray quotes.
        decimal: "." or ",", for ambiguous numbers such as 1,234.
        date_format: A `strptime` pattern or several, for ambiguous dates such as 01/02/2024.
        text: Columns to keep as text, whatever they hold.
        null: Texts that mean a missing value in every column. The default is those that the file has among
            its numbers and dates, such as NA.
    """
    options = reading_options(
        encoding,
        sheet,
        separator,
        header,
        footer,
        decimal,
        date_format=date_format,
        text=text,
        null=null,
        totals=totals,
        multiline=multiline,
    )
    source = source_of(file, table, options, source_table, query, watermark, since)
    return _load(con, table, source, options, replace=replace, as_found=False)


@with_default_settings
def load_as_found(
    con: duckdb.DuckDBPyConnection, table: str, file: str | Path, *, replace: bool = False, **reading: Any
) -> Loaded:
    """`load`, with its settings, for a scan: no cell stops it, and no type hides a fault.

    A column stays text if it is ambiguous, has short years, holds a marker such as NA that `null` does not
    name, or is written in more than one way. A last total is left out. Subtotals, a few rows of the wrong
    length and the rows between stray quotes are kept. Each of these gets a note. The rows are in the file's
    order.
    """
    return _load(con, table, Path(file), reading_options(**reading), replace=replace, as_found=True)


def reading_options(*plain: Any, **named: Any) -> Options:
    """A setting that takes several texts may be given just one."""
    for name in ("date_format", "text"):
        named[name] = _several(named.get(name))
    if named.get("null") is not None:
        named["null"] = _several(named["null"])
    return Options(*plain, **named)


def _load(
    con: duckdb.DuckDBPyConnection,
    table: str,
    path: Path | Extract,
    options: Options,
    *,
    replace: bool,
    as_found: bool,
) -> Loaded:
    require_writable(con)
    with transaction(con):
        target = free_target(con, table, replace)
        notes = _create(con, target, path, options, as_found)
        return Loaded(table, value(con, f"SELECT count(*) FROM {target}"), column_types(con, target), notes)


def _several(values: str | Sequence[str] | None) -> tuple[str, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        return () if values is None else (values,)
    return tuple(values)


def free_target(con: duckdb.DuckDBPyConnection, table: str, replace: bool) -> str:
    """The quoted name of the table, if we may write it."""
    database, schema, name, kind = row(con, sqlfiles.query("loading/target", table=literal(table)))
    if not name.strip():
        raise SettingError("The table needs a name.")
    own = set(objects.own_relations(con))
    if schema == "main" and (name.lower() in own or _RESERVED.match(name)):
        raise DatabaseError(f'The name "{name}" belongs to the plugin. Load the file under another.')
    if kind == "VIEW":
        raise DatabaseError(f'"{table}" is a view. Drop it, or load the file under another name.')
    if kind and not replace:
        raise DatabaseError(f'Table "{table}" exists already. Choose another name, or add --replace.')
    return identifier(database, schema, name)


def _create(
    con: duckdb.DuckDBPyConnection, target: str, path: Path | Extract, options: Options, as_found: bool
) -> list[str]:
    """Make the table, and give notes on how its rows were read."""

    def create(select: str, notes: list[str]) -> list[str]:
        con.execute(f"CREATE OR REPLACE TABLE {target} AS {select}")
        return notes

    if isinstance(path, Extract):
        with fetched(con, path) as rows:
            return create(rows.select, rows.notes)
    with opened(path) as source:
        if source.format in ("parquet", "json") and options != Options(encoding=options.encoding):
            raise SettingError(
                f"{path} states its own columns and types. Leave out the settings for CSV and .xlsx."
            )
        if source.format == "parquet":
            with reading_errors(source):
                return create(parquet_select(source), source.notes)
        if source.format == "json":
            with staging(con, RECORDS):
                return source.notes + create(*json_select(con, source, options.encoding, as_found))
        may_sample = source.format == "csv" and not as_found
        if may_sample and is_plain(source, options.encoding) and not options.footer:
            if (notes := load_by_sample(con, target, Text(path, source.content, []), options)) is not None:
                return notes
            may_sample = False
            source.content.seek(0)
        with copied(source, options) as text, staging(con):
            if may_sample and (notes := load_by_sample(con, target, text, options)) is not None:
                return notes
            cells = stage_text(con, text, text.layout(options), options, as_found)
            return cells.notes + create(*typed_select(con, cells, options, as_found, all_rows=True))
