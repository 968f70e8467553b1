"""Follow a query's rows back through its CTEs and subqueries, to the tables that they come from."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import duckdb

from dq_plugin.auditing.variables import Select, read_select, with_exact_variables
from dq_plugin.db.errors import DataError
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.relations import find_relation
from dq_plugin.db.statements import Node, nodes, parse_select

GROUP_RULES = ("dq_unique", "dq_duplicates", "dq_overlaps")
"""The rules that judge a row by the others with its key."""
ROW_RULES = (
    "dq_not_null",
    "dq_accepted_values",
    "dq_range",
    "dq_pattern",
    "dq_orphans",
    "dq_check_digit",
    *GROUP_RULES,
)
READERS = re.compile(r"read_\w+|\w+_scan|query|query_table")
# The plugin's table macros all take a table first. These take a second, in this place or by this name.
_TABLE_MACRO = re.compile(r"dq_\w+|.+_(apply|drift)")
_TABLES = {"dq_psi": {0: "reference", 1: "current"}, "dq_orphans": {0: "tbl", 2: "parent"}}


@dataclass(frozen=True)
class Fragment:
    """A query or an item of a FROM clause, with the lists of CTEs around it, the outermost first."""

    con: duckdb.DuckDBPyConnection
    node: Node
    values: dict[str, Any]
    scopes: tuple[list[Node], ...] = ()

    @property
    def function(self) -> str:
        """The name of the table function that this calls, if it is a call."""
        return str(self.node["function"]["function_name"]).lower() if "function" in self.node else ""

    @property
    def is_macro(self) -> bool:
        """Whether it calls one of the plugin's table macros."""
        return bool(_TABLE_MACRO.fullmatch(self.function))

    @property
    def name(self) -> str:
        """What a message calls an item of a FROM clause. It holds none of the query's constants."""
        return str(self.node.get("table_name") or self.node["alias"] or self.function or "subquery").lower()

    def inner(self, node: Node) -> "Fragment":
        ctes = self.node.get("cte_map", {}).get("map")
        return replace(self, node=node, scopes=(*self.scopes, ctes) if ctes else self.scopes)

    def from_item(self) -> "Fragment":
        """What a plain SELECT has after FROM."""
        return self.inner(self.node["from_table"])

    def definition(self) -> "Fragment | None":
        """The query behind a subquery or the name of a CTE."""
        if self.node["type"] == "SUBQUERY":
            return self.inner(self.node["subquery"]["node"])
        if self.node["type"] == "BASE_TABLE" and len(self.node["qualified_name"]["path"]) == 1:
            for depth, ctes in reversed(list(enumerate(self.scopes))):
                for place, cte in enumerate(ctes):
                    if cte["key"].lower() == self.name:
                        scopes = (*self.scopes[:depth], ctes[:place])
                        return replace(self, node=cte["value"]["query_node"], scopes=scopes)
        return None

    def branches(self) -> list["Fragment"]:
        """The plain SELECTs that a query is made of."""
        if self.node["type"] == "SELECT_NODE":
            return [self]
        return [each for child in self.node.get("children", ()) for each in self.inner(child).branches()]

    def argument(self, place: int, name: str) -> Node | None:
        given = self.node["function"]["arguments"]
        named = [each for each in given if each.get("name", "").lower() == name]
        unnamed = [each for each in given if not each.get("name")]
        return next((each["expression"] for each in named or unnamed[place:]), None)

    def tables(self) -> list["Fragment"]:
        """The tables, views and CTEs that a call of one of the plugin's macros is given."""
        places = _TABLES.get(self.function, {0: "tbl"}).items() if self.is_macro else ()
        names = [self.text(each) for place, name in places if (each := self.argument(place, name))]
        return [self.table(name) for name in names]

    def text(self, argument: Node) -> str:
        """An argument's value, or a bare name as it is written."""
        if argument["class"] == "COLUMN_REF":
            return identifier(*argument["column_names"])
        select = self._select(parse_select(self.con, "SELECT 1") | {"select_list": [argument]})
        return str(self.con.execute(select.text, select.values).fetchall()[0][0])

    def rows(self, conditions: list[Node] | None = None) -> Select:
        """The rows of an item of a FROM clause that meet all the conditions."""
        tree = parse_select(self.con, "FROM t WHERE true AND true") | {"from_table": self.node}
        tree["where_clause"]["children"] += conditions or []
        return self._select(tree)

    def walk(self) -> Iterator["Fragment"]:
        """Every table function that is called anywhere in this part."""
        if self.node.get("type") == "TABLE_FUNCTION":
            yield self
        ctes = self.node.get("cte_map", {}).get("map", [])
        for place, cte in enumerate(ctes):
            query = cte["value"]["query_node"]
            # A recursive CTE cannot be read apart from its recursion.
            if query["type"] != "RECURSIVE_CTE_NODE":
                yield from replace(self, node=query, scopes=(*self.scopes, ctes[:place])).walk()
        for key, child in self.node.items():
            for each in child if isinstance(child, list) else [child]:
                if isinstance(each, dict) and key != "cte_map":
                    yield from self.inner(each).walk()

    def _select(self, tree: Node) -> Select:
        for ctes in reversed(self.scopes):
            outer = parse_select(self.con, "FROM (SELECT 1)")
            outer["cte_map"] = {"map": ctes}
            outer["from_table"]["subquery"]["node"], tree = tree, outer
        return Select.of(self.con, tree, self.values)

    def table(self, name: str) -> "Fragment":
        """As `query_table` reads a name: dots part it, unless they are in quotes."""
        parts = [each.strip('"').replace('""', '"') for each in re.findall(r'(?:"[^"]*")+|[^."]+', name)]
        return self.inner(parse_select(self.con, f"FROM {identifier(*parts[-3:])}")["from_table"])


def top(con: duckdb.DuckDBPyConnection, select: Select) -> Fragment:
    return Fragment(con, select.tree, select.values)


def whole(con: duckdb.DuckDBPyConnection, table: str) -> Select:
    """Every row of a table or view, named as in SQL."""
    text = f"FROM query_table({literal(table)})"
    return Select(text, {}, parse_select(con, text))


def read_source(con: duckdb.DuckDBPyConnection, text: str, values: Mapping[str, Any], whose: str) -> Select:
    """A check's source is the name of a table or view, or else a SELECT."""
    try:
        return whole(con, find_relation(con, text).sql)
    except DataError:
        if re.fullmatch(r'[\w."-]+', text):
            raise
    return with_exact_variables(con, read_select(con, text, values, whose))


def source_id(query: Fragment) -> str:
    """A digest of the tables, views and files that a query's rows come from.

    Its conditions, the tables that only they read, and the order of its rows are no part of it.
    """
    names = set(_origins(query)) or {
        name
        for node in nodes(query.node)
        if node.get("type") in ("BASE_TABLE", "TABLE_FUNCTION")
        for name in _origins(query.inner(node))
    }
    return hashlib.sha256(repr(sorted(names)).encode()).hexdigest()[:16]


def _origins(part: Fragment) -> Iterator[str]:
    node = part.node
    if inner := part.definition():
        yield from _origins(inner)
    elif node["type"] == "BASE_TABLE":
        yield _full_name(part.con, identifier(*node["qualified_name"]["path"]))
    elif part.is_macro:
        for table in part.tables():
            yield from _origins(table)
    elif part.function:
        constants = [x["expression"] for x in node["function"]["arguments"] if _is_constant(x["expression"])]
        if READERS.fullmatch(part.function):
            yield from (_full_name(part.con, part.text(each)) for each in constants[:1])
            return
        yield part.function
        for each in constants:
            with suppress(DataError):
                yield find_relation(part.con, part.text(each)).sql.lower()
    else:
        children = [node.get(key) for key in ("from_table", "left", "right", "source", "query")]
        for child in filter(None, [*children, *node.get("children", ())]):
            yield from _origins(part.inner(child))


def _is_constant(argument: Node) -> bool:
    return not any(each.get("class") in ("COLUMN_REF", "SUBQUERY") for each in nodes(argument))


def _full_name(con: duckdb.DuckDBPyConnection, name: str) -> str:
    try:
        return find_relation(con, name).sql.lower()
    except DataError:
        return name
