"""Read a table or a query of another database. It is only read, and closed before DuckDB starts."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING

import duckdb

from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.urls import address, connected, is_url, read_url, writer
from dq_plugin.db.wording import cause, did_you_mean
from dq_plugin.loading import drivers, postgres
from dq_plugin.loading.options import Options, spelt
from dq_plugin.loading.spools import Field, settled, spooled_rows
from dq_plugin.loading.watermarks import Mark, Watermark, require_ordered, unseen
from dq_plugin.training.settings import NONE, TEXT, check

if TYPE_CHECKING:
    from sqlalchemy import Connection


@dataclass(frozen=True)
class Extract:
    """What to read, as `load` describes it. Its text has no secret, and no query, which may hold values."""

    url: str = field(repr=False)
    table: str | None = None
    query: str | None = None
    watermark: str | None = None
    since: object = None
    text: Sequence[str] = ()

    def __post_init__(self) -> None:
        given = {"source-table": self.table, "query": self.query, "watermark": self.watermark}
        check(given, dict.fromkeys(given, TEXT | NONE), "--")
        if (self.table is None) == (self.query is None):
            raise SettingError("Say what to read from the URL: a table or --query, and not both.")
        if self.since is not None and self.watermark is None:
            raise SettingError("--since is a value of a column. Name that with --watermark.")

    @property
    def origin(self) -> str:
        """Tells this table or query from others. It outlasts a move to another host or folder."""
        what = (
            Path(read_url(self.url).database or "").name,
            (self.table or "").lower(),
            (self.query or "").split(),
        )
        return hashlib.sha256(repr(what).encode()).hexdigest()

    def __str__(self) -> str:
        return f"{address(read_url(self.url))}, {f'table {self.table}' if self.table else 'a query'}"


@dataclass(frozen=True)
class Fetched:
    """A query that gives the typed rows, and the mark from which the next extract goes on."""

    select: str
    notes: list[str]
    mark: str | None


def source_of(
    given: str | Path,
    table: str,
    options: Options,
    source_table: str | None = None,
    query: str | None = None,
    watermark: str | None = None,
    since: object = None,
) -> Path | Extract:
    """A file, or what to read from a URL into `table`. The settings of the other kind are refused."""
    if not is_url(given):
        if (source_table, query, watermark, since) != (None,) * 4:
            raise SettingError(
                "--source-table, --query, --watermark and --since are for a database. "
                "Give its URL, such as sqlite:///bank.db."
            )
        return Path(given)
    if options != Options(text=options.text):
        raise SettingError("A database states its own columns and types. Leave out the settings for files.")
    name = table if source_table is None and query is None else source_table
    return Extract(given, name, query, watermark, since, options.text)


@contextmanager
def fetched(con: duckdb.DuckDBPyConnection, extract: Extract, mark: str | None = None) -> Iterator[Fetched]:
    """The rows that are new since an earlier extract's `mark`, for the length of the block."""
    with TemporaryFile() as file:
        with connected(extract.url, read_only=True) as source:
            fields, longest, start, last = _spool(source, extract, mark, file)
        try:
            rows = spooled_rows(file, fields, longest)
            typed, following = settled(con, rows, fields), None
            if start:
                require_ordered(con, rows, next(each for each in typed if each.name == start.column))
                rows, following = unseen(con, rows, fields, start, last)
            select = f"SELECT {', '.join(f'{each.value} AS {each.cell}' for each in typed)} FROM {rows}"
            yield Fetched(select, [x.note for x in typed if x.note], str(following) if following else None)
        except duckdb.ConversionException as error:
            raise DataError(
                f"DuckDB cannot hold a value of {extract}: {cause(error)}\n--text keeps a column as text."
            ) from None


def _spool(
    source: Connection, extract: Extract, mark: str | None, file: IO[bytes]
) -> tuple[list[Field], int, Mark | None, str | float | None]:
    """The fields, the longest row's bytes, and where the watermark starts and ends."""
    source.execution_options(no_parameters=True)
    if can_copy := source.dialect.driver == "psycopg":
        postgres.prepare(source)
    # In brackets, nothing but a SELECT can run.
    query = (extract.query or "").strip().rstrip("; \n")
    relation, declared = _table(source, extract.table) if extract.table else (f"({query}\n)", {})
    rows, edge, start, last = f"FROM {relation} dq_source", "0", None, None
    names = _names(source, rows)
    texts = spelt(extract.text, names, "--text")
    if extract.watermark:
        start = Mark.start(spelt([extract.watermark], names, "--watermark")[0], extract.since, mark)
        watermark = Watermark(source, rows, start)
        rows, edge, last = watermark.rows, watermark.edge, watermark.last
    fields, longest = (
        postgres.spool(source, edge, rows, file)
        if can_copy
        else drivers.spool(source, edge, rows, file, declared)
    )
    return (
        [replace(x, type="VARCHAR", note="") if x.name in texts else x for x in fields],
        longest,
        start,
        last,
    )


def _table(source: Connection, name: str) -> tuple[str, dict[str, type]]:
    """A table's or view's quoted name, and its columns' Python types. A dot parts a schema from a name."""
    from sqlalchemy import inspect

    inspector, (before, _, after) = inspect(source), name.rpartition(".")
    is_qualified = before and not inspector.has_table(name) and before in inspector.get_schema_names()
    schema, table = (before, after) if is_qualified else (None, name)
    if not inspector.has_table(table, schema):
        known = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
        raise DataError(f'The source has no table "{name}". {did_you_mean(table, known)}')
    declared = {}
    for column in inspector.get_columns(table, schema) if source.dialect.driver != "psycopg" else ():
        with suppress(NotImplementedError):
            declared[column["name"]] = column["type"].python_type
    quote = writer(source).identifier_preparer.quote
    return ".".join(map(quote, filter(None, [schema, table]))), declared


def _names(source: Connection, rows: str) -> list[str]:
    with source.exec_driver_sql(f"SELECT * {rows} WHERE 1 = 0") as result:
        names = [each[0] for each in result.cursor.description or ()]
    folded = [each.lower() for each in names]
    for name in names:
        if folded.count(name.lower()) > 1:
            raise DataError(f'The source has two columns named "{name}". Rename one with AS in --query.')
    if not names:
        raise DataError("The source has no columns.")
    return names
