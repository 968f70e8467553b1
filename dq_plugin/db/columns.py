"""Match what a user typed against a table's columns."""

import re
from collections.abc import Iterable

import duckdb

from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.fetching import column_types
from dq_plugin.db.quoting import identifier
from dq_plugin.db.statements import Node, column_references, nodes, parse_select
from dq_plugin.db.wording import cause, did_you_mean, listed

_CALL = re.compile(r"""'[^']*'|(\w+)"?\(""")
"""A function's name, outside text constants. A model's macro can be too deep to walk as a tree."""


class Columns:
    """The columns of a table. Names ignore case, as SQL's do."""

    def __init__(self, con: duckdb.DuckDBPyConnection, table: str, relation: str) -> None:
        self._con, self.table, self._relation = con, table, relation
        self.types = column_types(con, relation)
        self._spellings = {name.lower(): name for name in self.types}

    def find(self, name: str) -> str:
        """A column's own spelling."""
        if name in self.types:
            return name
        if name.lower() in self._spellings:
            return self._spellings[name.lower()]
        hint = did_you_mean(name, self.types, f"Its columns are {listed(self.types)}.")
        raise DataError(f'Table "{self.table}" has no column "{name}". {hint}')

    def find_all(self, names: str | Iterable[str]) -> list[str]:
        return list(dict.fromkeys(map(self.find, [names] if isinstance(names, str) else names)))

    def expression(self, role: str, text: str) -> tuple[str, list[str]]:
        """The SQL for a column name or an expression, and the columns that it reads."""
        if text.lower() in self._spellings:
            return identifier(self.find(text)), [self.find(text)]
        # On a line of its own, so that a comment cannot swallow the bracket.
        sql = f"({text}\n)"
        try:
            tree = parse_select(self._con, f"SELECT {sql}")
        except (duckdb.ParserException, SettingError):
            problem = f'is neither a column of "{self.table}" nor one SQL expression'
            raise DataError(f'{role} "{text}" {problem}.') from None
        read = column_references(tree)
        try:
            self._con.execute(f"DESCRIBE SELECT {sql} FROM {self._relation}").fetchall()
        except (duckdb.BinderException, duckdb.CatalogException) as error:
            if "Referenced column" in str(error):
                self.find_all(path[-1] for path in read)
            raise DataError(f'{role} "{text}" cannot be computed: {cause(error)}') from error
        if culprit := _unrepeatable(self._con, tree):
            raise DataError(
                f'{role} "{text}" changes each time it is computed, as it uses {culprit}.\n'
                "Store its values in a column, or pick rows by a hash of their key: hash(id) % 10 < 7"
            )
        return sql, self.find_all(name for path in read for name in path if name.lower() in self._spellings)


def _unrepeatable(con: duckdb.DuckDBPyConnection, tree: Node) -> str | None:
    """What gives an expression other values at each pass, if anything does. Scalar macros are followed."""
    if any(node.get("sample") and node["sample"]["seed"] < 0 for node in nodes(tree)):
        return "a sample without a seed"
    # error() is volatile only so that the optimiser leaves it in its place.
    seen = {"error"}
    called = {node["function_name"].lower() for node in nodes(tree) if "function_name" in node}
    while called := called - seen:
        seen |= called
        found = con.execute(
            "SELECT function_name, stability, if(function_type = 'macro', macro_definition, '') "
            "FROM duckdb_functions() WHERE lower(function_name) IN ? ORDER BY 1",
            [list(called)],
        ).fetchall()
        for name, stability, body in found:
            if stability == "VOLATILE":
                return f"{name}()"
            called.update(_CALL.findall(body.lower()))
    return None
