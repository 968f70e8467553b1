"""What goes into a snapshot: which tables and views, in which types, and which macros."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from uuid import uuid4

from duckdb import DuckDBPyConnection

from dq_plugin import catalog
from dq_plugin.db.connections import STORAGE_VERSION, use
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.fetching import column_types, value
from dq_plugin.db.quoting import identifier, literal, literals
from dq_plugin.db.relations import find_relation
from dq_plugin.db.sqlfiles import query

Casts = dict[str, tuple[str, str]]
"""For each column, its expression and its type."""

_QUOTED_NAME = r'"(?:[^"]|"")*"'
_ENUM = r"ENUM\((?:'(?:[^']|'')*'|, )*\)"


@dataclass(frozen=True)
class Item:
    """A table or view."""

    schema: str
    name: str
    kind: str
    comment: str | None

    @property
    def label(self) -> str:
        return self.name if self.schema == "main" else f"{self.schema}.{self.name}"

    @property
    def serves_macros(self) -> bool:
        """It stays in the file, with the macros, so that a reader never has one without the other."""
        return self.label.startswith("_dq_") and self.name != "_dq_format"

    def path(self, database: str) -> str:
        return identifier(database, self.schema, self.name)

    def rows(self, database: str) -> str:
        """What to read. A bare name finds the TEMP object that stands in for one of an earlier format."""
        return identifier(self.name) if self.schema == "main" else self.path(database)


STAMP = Item("main", "dq_snapshot", "table", "The moment whose data this snapshot holds.")
MANIFEST = "_dq_contents"
"""Lists what was published, and so tells a snapshot from any other database. BI tools list no macro."""


def relations(con: DuckDBPyConnection) -> list[Item]:
    return [Item(*found) for found in con.execute(query("publishing/relations")).fetchall()]


def choose(con: DuckDBPyConnection, only: Sequence[str] | None) -> list[Item]:
    """The named tables and views, or all but those with kept-out rows and those that only the plugin reads.

    A source that is itself a snapshot leaves its stamp behind.
    """
    items = stored = sorted(relations(con), key=lambda item: item.label.lower())
    if only is None:
        own = catalog.objects.own_relations(con)
        unneeded = {name for name in own if name.startswith("_dq_")} - _needed_private_tables(con)
        left_out = unneeded | {name for name, each in own.items() if each.keeps_rows}
        items = [item for item in items if item.label.lower() not in left_out]
    else:
        if not only:
            raise SettingError("--only names nothing. Name a table or view, or leave it out to publish all.")
        items = list(dict.fromkeys(_named(con, name, stored) for name in only))
    chosen = [item for item in items if item.label.lower() not in (STAMP.name, MANIFEST)]
    if chosen != items and manifest(con) is None:
        raise DataError(f'The name "{STAMP.name}" is kept for a snapshot\'s own table. Rename yours.')
    return chosen


def write_manifest(con: DuckDBPyConnection, items: Sequence[Item], snapshot: str) -> None:
    con.execute(
        f"CREATE MACRO {identifier(snapshot, 'main', MANIFEST)}() AS {literals(x.label for x in items)}"
    )


def manifest(con: DuckDBPyConnection) -> list[str] | None:
    """The tables that were published, or None if the current database is no snapshot."""
    kinds = {each.kind for each in catalog.objects.existing(con) if each.name == MANIFEST}
    if "TABLE" in kinds:  # A snapshot of stored format 1.
        return [MANIFEST, *value(con, f"SELECT names FROM {MANIFEST}")]
    return value(con, f"SELECT {MANIFEST}()") if kinds else None


def copy_comments(con: DuckDBPyConnection, items: Sequence[Item], snapshot: str, *, parquet: bool) -> None:
    """BI tools show comments as descriptions, and the plugin knows its own objects by them."""
    for item in items:
        kind = "VIEW" if parquet and not item.serves_macros else "TABLE"
        con.execute(f"COMMENT ON {kind} {item.path(snapshot)} IS {literal(item.comment)}")
    published = {(item.schema, item.name) for item in items if item != STAMP}
    comments = con.execute(
        "SELECT schema_name, table_name, column_name, comment FROM duckdb_columns() "
        "WHERE database_name = current_database() AND comment IS NOT NULL"
    )
    for schema, table, column, comment in comments.fetchall():
        if (schema, table) in published:
            con.execute(
                f"COMMENT ON COLUMN {identifier(snapshot, schema, table, column)} IS {literal(comment)}"
            )


def portable_columns(con: DuckDBPyConnection, relation: str, *, enums: bool) -> Casts:
    """A relation's columns in types that DuckDB 1.4 has.

    An ENUM lists all its values, even those of rows that a view hides, so it stays only with `enums`.
    """
    columns = {}
    for name, original in column_types(con, relation).items():
        type = swap_types(original, "TIMESTAMPTZ_NS", "TIMESTAMP WITH TIME ZONE")
        type = type if enums else swap_types(type, _ENUM, "VARCHAR")
        if swap_types(type, r"VARIANT|TUPLE\(|STRUCT(?!\()", "") != type:
            type = "JSON"
        columns[name] = identifier(name) + (f"::{type}" if type != original else ""), type
    return columns


def swap_types(type: str, pattern: str, replacement: str) -> str:
    """Replace a type wherever it is nested in another, but not within a field's name or an ENUM's values."""
    # A field's name is followed by a space and its type, and a type never is.
    tokens = rf"(?P<found>\b(?:{pattern})(?:(?<=\W)|(?![\w ])))|{_QUOTED_NAME}|{_ENUM}"
    return re.sub(tokens, lambda match: replacement if match["found"] else match[0], type)


def copy_macros(con: DuckDBPyConnection, source: str, snapshot: str, *, everything: bool) -> None:
    """Copy all the source's macros, or give just the statistics: a model's macros hold training values."""
    # DuckDB copies macros only with the whole schema, whose tables may be of types that 1.4 lacks.
    with con.cursor() as cursor, attached(cursor, ":memory:") as scaffold:
        use(cursor, scaffold)
        try:
            if everything:
                _refuse_nested_schemas(cursor, source)
                cursor.execute(f"COPY FROM DATABASE {identifier(source)} TO {scaffold} (SCHEMA)")
                # A source that is open read-only may be of an earlier format, whose macros need repair.
                tables = {each.name for each in catalog.objects.owned(cursor) if each.kind == "TABLE"}
                for table in tables & {"_dq_format", "dq_models"}:
                    cursor.execute(f"INSERT INTO {table} FROM {identifier(source, 'main', table)}")
                cursor.execute(f"DROP MACRO IF EXISTS {MANIFEST}")
            catalog.install(cursor)
            # The newest first, since a table cannot go before one whose foreign key refers to it.
            for item in reversed(relations(cursor)):
                cursor.execute(f"DROP {item.kind} {item.path(scaffold)}")
            cursor.execute(f"COPY FROM DATABASE {scaffold} TO {snapshot} (SCHEMA)")
        finally:
            use(cursor, source)


@contextmanager
def attached(con: DuckDBPyConnection, path: str) -> Iterator[str]:
    """Attach a new database, writable even beside a read-only source, and give its name."""
    name = f"_dq_{uuid4().hex}"
    con.execute(f"ATTACH {literal(path)} AS {name} (READ_WRITE, STORAGE_VERSION {literal(STORAGE_VERSION)})")
    try:
        yield name
    finally:
        con.execute(f"DETACH DATABASE IF EXISTS {name}")


def _needed_private_tables(con: DuckDBPyConnection) -> set[str]:
    """Those that a macro reads, and the format's number, which the plugin checks as it connects."""
    return {"_dq_format", *(name for (name,) in con.execute(query("publishing/read_by_macros")).fetchall())}


def _named(con: DuckDBPyConnection, name: str, items: Sequence[Item]) -> Item:
    found = find_relation(con, name).sql
    database = value(con, "SELECT current_database()")
    for item in items:
        if found in (
            identifier(item.name) if item.schema == "main" else "",
            identifier(item.schema, item.name),
            item.path(database),
        ):
            return item
    raise DataError(f'"{name}" is not stored in this database. Create a view of it here, and publish that.')


def _refuse_nested_schemas(con: DuckDBPyConnection, database: str) -> None:
    nested = f"database_name = {literal(database)} AND parent_schema IS NOT NULL"
    if name := value(
        con, f"SELECT min(parent_schema || '.' || schema_name) FROM duckdb_schemas() WHERE {nested}"
    ):
        raise DataError(
            f'Schema "{name}" lies within another, which DuckDB 1.4 cannot read. '
            "Make views of its tables in a plain schema, and name them with --only."
        )
