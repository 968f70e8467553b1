"""Count the rows that a check examined, of which `max_share` is a share."""

import copy
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import duckdb

from dq_plugin.auditing.lineage import GROUP_RULES, ROW_RULES, Fragment
from dq_plugin.auditing.variables import Select
from dq_plugin.db.errors import DataError
from dq_plugin.db.statements import Node, column_references, nodes

NAME_THE_ROWS = 'Name the rows that the check examines: source = "FROM TABLE WHERE ..."'
_NO_SHARE = "max_share is a share of rows, and this check {}. Use max_failures instead."


def examined(query: Fragment, source: Select | None) -> tuple[int, int]:
    """The fewest and the most rows that a query can be said to have examined.

    They differ for `WHERE a AND b`, where either condition may only pick the rows to look at.
    """
    readings = [_readings(each, [], source is not None) for each in query.branches()]
    counts = [[count(query.con, rows) for rows in each] for each in readings]
    if source is not None:
        total = min([count(query.con, source), *(max(each) for each in counts if each and len(counts) == 1)])
        return total, total
    if not readings or not all(readings) or len({each[0].text for each in readings}) > 1:
        raise DataError(f"max_share needs one table to count. {NAME_THE_ROWS}")
    return min(map(min, counts)), max(map(max, counts))


def scope(rule: Fragment, conditions: list[Node]) -> Select | None:
    """The part of a rule's table that the conditions after the rule pick, if they pick one.

    A condition on the one column that a rule judges says which failures count, and picks no part. One on a
    key, or on one of several columns, does.
    """
    judged = _columns(rule.argument(1, "col"))
    if len(judged) > 1 or rule.function in GROUP_RULES:
        judged = frozenset()
    picking = [each for each in _conjuncts(conditions) if not _columns(each) or _columns(each) - judged]
    if not picking:
        return None
    table = rule.tables()[0]
    return table.inner(table.node | {key: rule.node[key] for key in ("alias", "column_name_alias")}).rows(
        _unqualified(picking) if not rule.node["alias"] else picking
    )


def passes_on(select: Node) -> bool:
    """Whether a SELECT leaves its columns as they are, so that a later condition can be tested before it."""
    return all(
        each["class"] == "STAR" and not (each["replace_list"] or each.get("rename_list"))
        for each in select["select_list"]
    )


def aggregates(select: Fragment) -> set[str]:
    """The aggregate functions that a SELECT applies to its own rows."""
    own = own_nodes([select.node["select_list"], select.node["having"]])
    called = {each["function_name"].lower() for each in own if each.get("class") == "FUNCTION"}
    return called and called & _aggregate_functions()


def _readings(select: Fragment, later: list[Node], has_source: bool) -> list[Select]:
    """The sets of rows that a SELECT may have examined, the widest first. None if that cannot be told.

    With a source, only a set that the query leaves in no doubt.
    """
    node, item = select.node, select.from_item()
    modifiers = {each["type"] for each in node["modifiers"]} - {"ORDER_MODIFIER"}
    if modifiers or node["sample"] or item.node["sample"]:
        raise DataError(_NO_SHARE.format("leaves some out by LIMIT, DISTINCT or a sample"))
    is_row_wise = item.function in ROW_RULES or item.function.endswith("_apply") or not item.is_macro
    if _groups(select) or not is_row_wise or item.node["type"] == "EMPTY":
        raise DataError(_NO_SHARE.format("returns a summary"))
    conditions = list(filter(None, [node["where_clause"]]))
    if later and not passes_on(node):
        return []
    conditions += later
    if item.function in ROW_RULES:
        return [(not has_source and scope(item, conditions)) or item.tables()[0].rows()]
    if item.node["type"] == "JOIN":
        return []
    inner = item.definition()
    branches = inner.branches() if inner else []
    if branches and (_from_rule(item) or not (conditions or node["qualify"])):
        found = [_readings(each, _unqualified(conditions), has_source) for each in branches]
        return found[0] if len(found) == 1 or (all(found) and len({x[0].text for x in found}) == 1) else []
    if has_source:
        return [item.rows()] if any(map(_groups, branches)) else []
    by_columns: dict[frozenset[str], list[Node]] = defaultdict(list)
    for each in _conjuncts(conditions):
        by_columns[_columns(each)].append(each)
    tests = [*by_columns.values(), *([[]] if node["qualify"] else [])]
    if len(tests) < 2:
        return [item.rows()]
    if {each["alias"].lower() for each in node["select_list"]} & _columns(conditions):
        return []
    return [item.rows(), *(item.rows([c for x in tests if x is not test for c in x]) for test in tests)]


def _groups(select: Fragment) -> bool:
    node = select.node
    return bool(node["group_expressions"] or node["having"] or aggregates(select))


def _from_rule(item: Fragment) -> bool:
    inner = item.definition()
    below = [each.from_item() for each in inner.branches()] if inner else []
    return item.is_macro or any(map(_from_rule, below))


def _conjuncts(conditions: list[Node]) -> Iterator[Node]:
    for each in conditions:
        yield from _conjuncts(each["children"]) if each["type"] == "CONJUNCTION_AND" else [each]


def _columns(tree: object) -> frozenset[str]:
    return frozenset(path[-1].lower() for path in column_references(tree))


def _unqualified(conditions: list[Node]) -> list[Node]:
    """The conditions without the name of their table, which means nothing inside that table's query."""
    conditions = copy.deepcopy(conditions)
    for node in own_nodes(conditions):
        if node.get("class") == "COLUMN_REF":
            node["column_names"] = node["column_names"][-1:]
    return conditions


def own_nodes(tree: object) -> list[Node]:
    """The nodes that are in no subquery."""
    nested = {id(each) for node in nodes(tree) for each in nodes(node.get("subquery"))}
    return [node for node in nodes(tree) if id(node) not in nested]


@cache
def _aggregate_functions() -> set[str]:
    with duckdb.connect() as con:
        found = con.execute("SELECT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'")
        return {name for (name,) in found.fetchall()}


def count(con: duckdb.DuckDBPyConnection, rows: Select) -> int:
    return int(con.execute(f"SELECT count(*) FROM ({rows.text})", rows.values).fetchall()[0][0])
