"""Find a check's empty sources, as one of those makes any check look clean."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import duckdb

from dq_plugin.auditing.checks import Check
from dq_plugin.auditing.lineage import READERS, ROW_RULES, Fragment, top, whole
from dq_plugin.auditing.shares import aggregates, own_nodes, passes_on, scope
from dq_plugin.auditing.variables import Select
from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import first_column
from dq_plugin.db.relations import find_relation
from dq_plugin.db.statements import Node, nodes, parse_select, view_query
from dq_plugin.db.wording import without_secrets

_PART = "part of "
_RULES = (*ROW_RULES, "dq_freshness", "dq_row_count")


@dataclass(frozen=True)
class Own:
    """The plugin's tables and views in lower case, and for those of a monitor the table that it watches."""

    names: set[str]
    watched: Mapping[str, str]


def empty_sources(
    con: duckdb.DuckDBPyConnection, check: Check, select: Select, source: Select | None, own: Own
) -> list[str]:
    """The names of the empty sources that the check does not allow."""
    if check.allow_empty is True:
        return []
    query = top(con, select)
    found = _tables(con, select, own)
    for call in query.walk():
        found += [(table.name, table.rows()) for table in call.tables()]
    if source is None:
        found += _tested(query, [], False)

    allowed, names = set(own.names), {name.removeprefix(_PART) for name, _ in found}
    for name in check.allow_empty or ():
        allowed.add(name.lower())
        try:
            relation = find_relation(con, name)
        except DataError:
            if name.lower() not in names:
                raise
        else:
            allowed |= {relation.name.lower(), *dict(_tables(con, whole(con, relation.sql), own))}
    probes = {
        (name, rows.text): (name, rows) for name, rows in found if name.removeprefix(_PART) not in allowed
    }
    empty = [without_secrets(name) for name, rows in probes.values() if _is_empty(con, rows)]
    if not empty and source and _is_empty(con, source):
        return ["the check's source"]
    return [
        name for name in dict.fromkeys(empty) if not (name.startswith(_PART) and name[len(_PART) :] in empty)
    ]


def _tables(con: duckdb.DuckDBPyConnection, select: Select, own: Own) -> list[tuple[str, Select]]:
    """Every table under the query's views and macros, and those that its monitors watch."""
    plans = dict(con.execute(f"EXPLAIN (FORMAT json) FROM ({select.text})", select.values).fetchall())
    tables = dict.fromkeys(x["Table"] for x in nodes(json.loads(plans["logical_plan"])) if "Table" in x)
    read = [own.watched.get(_bare_name(con, table), table) for table in tables]
    return [(_bare_name(con, table), whole(con, table)) for table in read]


def _tested(query: Fragment, later: list[Node], is_tested: bool) -> Iterator[tuple[str, Select]]:
    """The CTEs, subqueries, views and files whose rows a query tests, and the parts of tables that rules do.

    One that the query only passes on is a list of offenders, which is empty on a good day. `later` are the
    conditions of the queries around this one, and `is_tested` says whether one of those tests its rows.
    """
    for place, select in enumerate(query.branches()):
        node, item = select.node, select.from_item()
        # A bare count of offenders tests none of them.
        counts_only = not node["group_expressions"] and node["aggregate_handling"] == "STANDARD_HANDLING"
        counts_only &= aggregates(select) <= {"count_star", "count"}
        tests = bool(node["where_clause"] or node["qualify"] or (node["having"] and not counts_only))
        tests |= (is_tested and not counts_only) or (query.node.get("setop_type") == "EXCEPT" and place == 0)
        # An average of no rows is NULL, which no test catches.
        for each in own_nodes([node["select_list"], node["where_clause"], node["having"]]):
            if each.get("subquery_type") == "SCALAR":
                yield from _tested(select.inner(each["subquery"]["node"]), [], True)
        conditions = [node["where_clause"]] if node["where_clause"] else []
        conditions += later if passes_on(node) else []
        while item.node["type"] == "JOIN":
            tests |= item.node["join_type"] == "ANTI"
            kept = "right" if item.node["join_type"] == "RIGHT" else "left"
            item, conditions = item.inner(item.node[kept]), []
        if item.function in ROW_RULES and (narrowed := scope(item, conditions)):
            yield _PART + item.tables()[0].name, narrowed
        inner = item.definition()
        if inner:
            yield from _tested(inner, conditions, tests)
        is_relation = inner or item.node["type"] == "BASE_TABLE" or READERS.fullmatch(item.function)
        if tests and (is_relation or _stored_queries(item)) and not _lists_offenders(item):
            yield item.name, item.rows()


def _lists_offenders(item: Fragment) -> bool:
    """Whether its rows have been picked by a rule, or by HAVING."""
    if inner := item.definition():
        return any(each.node["having"] or _lists_offenders(each.from_item()) for each in inner.branches())
    return item.function in _RULES or any(
        node.get("having") or node.get("function_name") in _RULES
        for text in _stored_queries(item)
        for node in nodes(parse_select(item.con, text))
    )


def _stored_queries(item: Fragment) -> list[str]:
    """The SELECT of each view, or of each table macro of the user's, that has an item's name."""
    if item.node["type"] == "BASE_TABLE":
        views = "SELECT sql FROM duckdb_views() WHERE lower(view_name) = ?"
        return [view_query(definition) for definition in first_column(item.con, views, item.name)]
    if item.is_macro or READERS.fullmatch(item.function):
        return []
    macros = "duckdb_functions() WHERE function_type = 'table_macro' AND lower(function_name) = ?"
    return first_column(item.con, f"SELECT macro_definition FROM {macros}", item.function)


def _bare_name(con: duckdb.DuckDBPyConnection, table: str) -> str:
    return Fragment(con, {}, {}).table(table).name


def _is_empty(con: duckdb.DuckDBPyConnection, select: Select) -> bool:
    return not con.execute(f"SELECT 1 FROM ({select.text}) LIMIT 1", select.values).fetchall()
