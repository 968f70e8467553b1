"""The table that takes the batches, and the tables beside it that keep rows."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import duckdb
from duckdb import DuckDBPyConnection

from dq_plugin.catalog import objects
from dq_plugin.db import sqlfiles
from dq_plugin.db.errors import DatabaseError, DataError, SettingError
from dq_plugin.db.fetching import column_types, has_rows, row, value
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.wording import cause
from dq_plugin.loading.options import spelt
from dq_plugin.loading.tables import free_target


@dataclass(frozen=True)
class Target:
    """A table as it is stored. One that does not exist yet has no columns.

    Attributes:
        defaults: SQL for each column that has a default or is generated.
        constraints: The kind, expression and columns of each.
    """

    database: str
    schema: str
    table: str
    types: dict[str, str] = field(default_factory=dict)
    defaults: dict[str, str] = field(default_factory=dict)
    generated: frozenset[str] = frozenset()
    constraints: tuple[tuple[str, str | None, list[str]], ...] = ()

    @classmethod
    def named(cls, con: DuckDBPyConnection, name: str) -> "Target":
        database, schema, table, kind = row(con, sqlfiles.query("loading/target", table=literal(name)))
        if kind == "VIEW":
            raise DatabaseError(f'"{name}" is a view. Name a table.')
        free_target(con, name, replace=True)
        here = f"database_name = {literal(database)} AND schema_name = {literal(schema)}"
        here += f" AND lower(table_name) = lower({literal(table)})"
        described = "table_name, column_name, data_type, coalesce(generation_expression, column_default)"
        columns = con.execute(
            f"SELECT {described}, is_generated FROM duckdb_columns() WHERE {here} ORDER BY column_index"
        ).fetchall()
        constraints = "SELECT constraint_type, expression, constraint_column_names FROM duckdb_constraints()"
        return cls(
            database,
            schema,
            columns[0][0] if columns else table,
            {name: sql_type for _, name, sql_type, *_ in columns},
            {name: default for _, name, _, default, _ in columns if default is not None},
            frozenset(name for _, name, _, _, is_generated in columns if is_generated),
            tuple(con.execute(f"{constraints} WHERE {here}").fetchall()),
        )

    @property
    def name(self) -> str:
        """What the ledger calls it."""
        return self.table if self.schema == "main" else f"{self.schema}.{self.table}"

    @property
    def sql(self) -> str:
        """A name that no temporary view can hide."""
        return identifier(self.database, self.schema, self.table)

    @property
    def quarantine(self) -> str:
        return f"{self._stem}_quarantine"

    @property
    def journal(self) -> str:
        """The table with a row for each row that a batch added or replaced. See `withdrawing`."""
        return f"_dq_{self._stem}_journal"

    def held(self, batch_id: int) -> str:
        return f"{self._stem}_held_{batch_id}"

    @property
    def _stem(self) -> str:
        return self.table if self.schema == "main" else f"{self.schema}_{self.table}"

    def beside(self, name: str) -> str:
        return identifier(self.database, "main", name)

    def is_empty(self, con: DuckDBPyConnection) -> bool:
        return not (self.types and has_rows(con, self.sql))

    def is_counter(self, column: str) -> bool:
        return "nextval(" in self.defaults.get(column, "")

    def keep(
        self,
        con: DuckDBPyConnection,
        name: str,
        types: Mapping[str, str],
        comment: str,
        idle: Collection[str] = (),
    ) -> str:
        """Make sure that a table beside this one has these columns in these types, and give its SQL name.

        The `idle` ones among them are not added, but get their types if they are there.
        """
        body = f"({definitions({x: each for x, each in types.items() if x not in idle})})"
        objects.create(
            con, [objects.Definition("TABLE", name, body, comment)], objects.ROWS_OF + self.name.lower()
        )
        found = {x.lower(): each for x, each in column_types(con, self.beside(name)).items()}
        for column, sql_type in types.items():
            alter, cell = f"ALTER TABLE {self.beside(name)}", identifier(column)
            if column.lower() not in found and column not in idle:
                con.execute(f"{alter} ADD COLUMN {cell} {sql_type}")
            elif found.get(column.lower(), sql_type) != sql_type:
                con.execute(f"{alter} ALTER {cell} TYPE {sql_type} USING try_cast({cell} AS {sql_type})")
        return self.beside(name)

    def has(self, con: DuckDBPyConnection, name: str) -> bool:
        return name.lower() in objects.own_relations(con)

    def converts(self, con: DuckDBPyConnection, column: str, sql_type: str) -> bool:
        """Whether every value of a column survives a change of type, those that were replaced too."""
        cell, tables = identifier(column), [self.sql]
        if self.has(con, self.journal) and column in column_types(con, self.beside(self.journal)):
            tables.append(self.beside(self.journal))
        changed = f"try_cast(try_cast({cell} AS {sql_type}) AS {self.types[column]}) IS DISTINCT FROM {cell}"
        return not any(has_rows(con, f"{x} WHERE {changed}") for x in tables)

    def declared(
        self, con: DuckDBPyConnection, given: Mapping[str, str], names: Iterable[str]
    ) -> dict[str, str]:
        """The types that the user gave, as DuckDB spells them. None may change a value in the table."""
        found = {}
        for name, text in zip(spelt(given, names, "--type"), given.values(), strict=True):
            try:
                found[name] = value(con, f"SELECT typeof(NULL::{con.sqltype(text)})")
            except (duckdb.Error, TypeError) as error:
                raise SettingError(f'--type gives "{name}" no type of DuckDB\'s: {cause(error)}') from None
            if self.types.get(name, found[name]) != found[name] and not self.converts(con, name, found[name]):
                raise DataError(f'As {found[name]}, some values of "{name}" in "{self.name}" would change.')
        return found


def same_values(con: DuckDBPyConnection, rows: str, names: Sequence[str]) -> str:
    """A condition that joins `_dq_a` to `_dq_b`, which is `rows`, where NULL equals NULL.

    Only by a plain equality does DuckDB skip the row groups that are out of the batch's range.
    """
    cells = [identifier(name) for name in names]
    nulls = row(con, f"SELECT {', '.join(f'bool_or({x} IS NULL)' for x in cells)} FROM ({rows})")
    tests = ("IS NOT DISTINCT FROM" if has_null else "=" for has_null in nulls)
    return " AND ".join(f"_dq_a.{x} {test} _dq_b.{x}" for x, test in zip(cells, tests, strict=True))


def definitions(types: Mapping[str, str]) -> str:
    return ", ".join(f"{identifier(name)} {sql_type}" for name, sql_type in types.items())


def quoted(names: Iterable[str], table: str = "") -> str:
    return ", ".join(f"{table}{'.' * bool(table)}{identifier(name)}" for name in names)
