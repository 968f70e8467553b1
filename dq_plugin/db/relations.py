"""Find the table or view that a user's name means."""

import itertools
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from dq_plugin.db.errors import DataError
from dq_plugin.db.quoting import identifier
from dq_plugin.db.sqlfiles import query
from dq_plugin.db.wording import did_you_mean


@dataclass(frozen=True)
class Relation:
    """`sql` is a quoted name that stays right when the database file is renamed, unless another hides it."""

    name: str
    sql: str
    temporary: bool
    is_view: bool


def find_relation(con: DuckDBPyConnection, name: str) -> Relation:
    """Take a name as it is written (`loans 2026.q1`), or as SQL would (`risk."loans 2026"`)."""
    relations = con.execute(query("db/relations")).fetchall()
    for qualified in (False, True):
        for database, schema, table, is_here, in_path, is_view in relations:
            paths = [(schema, table), (database, table), (database, schema, table)] if qualified else []
            spellings = {
                ".".join(parts).lower()
                for path in (paths if qualified else [(table,)] * in_path)
                for parts in itertools.product(*((part, identifier(part)) for part in path))
            }
            if name.lower() in spellings:
                # A schema named like its database is ambiguous unless both are given.
                local = database == "temp" or (is_here and schema != database)
                # Of the relations with this name, a short name would find the first.
                first = next(each for each in relations if each[2].lower() == table.lower())
                local = local and (first[:2] == (database, schema) or schema != "main")
                parts = [database, schema] if not local else [schema] * (schema != "main")
                return Relation(table, identifier(*parts, table), database == "temp", is_view)
    known = (table for _, _, table, *_ in relations)
    hint = did_you_mean(name, known, "Create it, or load a file into it with dq load.")
    raise DataError(f'There is no table or view "{name}". {hint}')
