"""Create and drop the plugin's own tables, views and macros, and never a user's.

The mark of ownership is the end of an object's comment. It goes when a user replaces the object.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from duckdb import DuckDBPyConnection

from dq_plugin.db.errors import DatabaseError
from dq_plugin.db.fetching import value
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.sqlfiles import query

Kind = Literal["TABLE", "VIEW", "MACRO", "MACRO TABLE"]

ROWS_OF = "rows of "
"""Starts the owner of a table with users' rows that are in no other: held, quarantined or replaced ones."""

_MARK = re.compile(r"\[dq-plugin(?:: (?P<owner>.+))?\]\Z")
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|--.*|(?P<double>\b\d[\d.]*e[-+]?\d+)""")


@dataclass(frozen=True)
class Definition:
    """`body` is what follows the name in a CREATE statement."""

    kind: Kind
    name: str
    body: str
    comment: str = ""
    temporary: bool = False

    def statement(self, database: str) -> str:
        """DuckDB 2 writes a stored `0.1e0` back as a DECIMAL, which 1.4 rounds. Text stays exact."""
        body = _TOKEN.sub(lambda found: f"'{found[0]}'::DOUBLE" if found["double"] else found[0], self.body)
        verb = "CREATE" if self.kind == "TABLE" else "CREATE OR REPLACE"
        return f"{verb}{' TEMP' * self.temporary} {self.kind.split()[0]} {self.path(database)} {body}"

    def path(self, database: str) -> str:
        return identifier("temp" if self.temporary else database, "main", self.name)


@dataclass(frozen=True)
class Existing:
    """An object in the current database, in `temp`, or built into DuckDB."""

    kind: Kind
    database: str
    name: str
    comment: str

    @property
    def owner(self) -> str | None:
        """None for a user's object. For ours, the label given at creation, which may be empty."""
        mark = _MARK.search(self.comment)
        return None if mark is None else mark["owner"] or ""

    @property
    def keeps_rows(self) -> bool:
        return (self.owner or "").startswith(ROWS_OF)


def existing(con: DuckDBPyConnection, *, macros: bool = True) -> list[Existing]:
    return [Existing(*found) for found in con.execute(query("catalog/objects", macros=macros)).fetchall()]


def owned(con: DuckDBPyConnection) -> list[Existing]:
    """The plugin's own objects."""
    return [each for each in existing(con) if each.owner is not None]


def own_relations(con: DuckDBPyConnection) -> dict[str, Existing]:
    """The plugin's tables and views by name in lower case. It is quick, as it lists no functions."""
    return {each.name.lower(): each for each in existing(con, macros=False) if each.owner is not None}


def users_relations(con: DuckDBPyConnection) -> list[str]:
    """The current database's other tables and views, each with its schema unless that is `main`."""
    own = own_relations(con)
    return sorted(
        name if schema == "main" else f"{schema}.{name}"
        for _, schema, name, is_here, *_ in con.execute(query("db/relations")).fetchall()
        if is_here and not (schema == "main" and name.lower() in own)
    )


def check_free(found: Iterable[Existing], names: Iterable[tuple[Kind, str]], owner: str) -> None:
    """Refuse to take a name that a user, DuckDB or another owner has."""
    wanted = {_key(kind, name) for kind, name in names}
    for each in found:
        if _key(each.kind, each.name) in wanted and each.owner != owner:
            if each.database == "system":
                raise DatabaseError(f'"{each.name}" is one of DuckDB\'s own functions. Choose another name.')
            maker = f"belongs to {each.owner}" if each.owner else "is not the plugin's to replace"
            is_model = owner and not owner.startswith(ROWS_OF)
            raise DatabaseError(
                f'The {each.kind.split()[0].lower()} "{each.name}" exists already and {maker}. '
                f"Rename or drop it{', or give the model another name' if is_model else ''}."
            )


def create(
    con: DuckDBPyConnection,
    definitions: Sequence[Definition],
    owner: str = "",
    found: Sequence[Existing] = (),
) -> None:
    """Create objects marked as ours, in order. Our views and macros are replaced, and our tables kept.

    A caller that has `found` what exists saves a second search.
    """
    found = found or existing(con, macros=any(each.kind.startswith("MACRO") for each in definitions))
    check_free(found, [(each.kind, each.name) for each in definitions], owner)
    tables = {each.name.lower() for each in found if each.kind == "TABLE"}
    database = value(con, "SELECT current_database()")
    for each in definitions:
        if not (each.kind == "TABLE" and each.name.lower() in tables):
            define(con, each, database, owner)


def define(con: DuckDBPyConnection, definition: Definition, database: str, owner: str) -> None:
    """Create and mark one object, whose name is known to be free or ours."""
    # Parts of a definition may come from the file, which could be anybody's.
    statement, *more = con.extract_statements(definition.statement(database))
    if more:
        raise DatabaseError(
            "A definition in dq_models holds more than one statement. Train that model again."
        )
    con.execute(statement)
    mark = f"[dq-plugin: {owner}]" if owner else "[dq-plugin]"
    comment = literal(f"{definition.comment} {mark}".strip())
    con.execute(f"COMMENT ON {definition.kind} {definition.path(database)} IS {comment}")


def drop(con: DuckDBPyConnection, objects: Iterable[Existing]) -> None:
    for each in objects:
        # Qualified, as DROP would otherwise take the TEMP object of that name.
        con.execute(f"DROP {each.kind} {identifier(each.database, 'main', each.name)}")


def _key(kind: Kind, name: str) -> tuple[bool, str]:
    return kind.startswith("MACRO"), name.lower()
