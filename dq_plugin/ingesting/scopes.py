"""Read a check's query for what it has to do with a table."""

import copy
import json
from collections.abc import Iterator

from duckdb import DuckDBPyConnection

from dq_plugin.auditing.lineage import GROUP_RULES, Fragment, top
from dq_plugin.auditing.variables import Select
from dq_plugin.db.fetching import value
from dq_plugin.db.quoting import literal
from dq_plugin.db.statements import nodes
from dq_plugin.ingesting.faults import ROWS
from dq_plugin.ingesting.targets import Target

VIEW = "_dq_batch_view"
"""Stands in for the table while checks run. So does a view of the table's name, if that has no schema."""


def names_of(target: Target) -> list[str]:
    return [VIEW, target.table.lower()] if target.schema == "main" else [VIEW]


def redirected(con: DuckDBPyConnection, select: Select, target: Target) -> Select:
    """A name with a schema would get past a temporary view, so the query is given `VIEW` in its place."""
    paths = [[target.database, target.schema, target.table], [target.schema, target.table]]
    paths += [[target.database, target.table]] * (target.schema == "main")
    spellings, tree = {".".join(path).lower() for path in paths}, copy.deepcopy(select.tree)
    for node in nodes(tree):
        if node.get("type") == "TABLE_FUNCTION":
            for constant in (each["expression"].get("literal", {}) for each in node["function"]["arguments"]):
                if (
                    constant.get("kind") == "STRING"
                    and constant["text"].replace('"', "").lower() in spellings
                ):
                    constant["text"] = VIEW
        elif (
            node.get("type") == "BASE_TABLE" and ".".join(node["qualified_name"]["path"]).lower() in spellings
        ):
            node.update(schema_name="", catalog_name="", table_name=VIEW, alias=node["alias"] or target.table)
            node["qualified_name"]["path"] = [VIEW]
    return select if tree == select.tree else Select.of(con, tree, select.values)


def judged_rows(con: DuckDBPyConnection, select: Select, target: Target) -> set[str]:
    """Whose rows a query judges: those of the `"batch"`, of the whole `"table"`, or of neither.

    A check on another table may look this one's keys up, but is not about it.
    """
    subjects = list(_subjects(top(con, select)))
    if any(each.name in names_of(target) for each in subjects):
        return {"batch"}
    # The optimiser would drop the scan of an empty table.
    shown = value(con, "SELECT current_setting('explain_output')")
    con.execute("SET explain_output = 'all'")
    try:
        plans = [
            json.loads(
                dict(con.execute(f"EXPLAIN (FORMAT json) {x.text}", x.values).fetchall())["logical_plan"]
            )
            for x in [each.rows() for each in subjects] or [select]
        ]
    finally:
        con.execute(f"SET explain_output = {literal(shown)}")
    tables = {x["Table"].replace('"', "").lower() for x in nodes(plans) if "Table" in x}
    whose = {"batch": f"temp.main.{ROWS}", "table": target.sql.replace('"', "").lower()}
    return {kind for kind, name in whose.items() if name in tables}


def peer_columns(con: DuckDBPyConnection, select: Select, target: Target) -> list[str] | None:
    """The columns in which a row of the table must equal one of the batch to matter to a query.

    An empty list means that any row may, and None that none does.
    """
    found = [each for call in top(con, select).walk() for each in _compared(call, names_of(target))]
    return None if not found else found[0] if len(found) == 1 else []


def _compared(call: Fragment, names: list[str]) -> Iterator[list[str]]:
    if call.function == "dq_orphans" and call.tables()[-1].name in names:
        yield []
    elif call.function in GROUP_RULES:
        given = call.argument(1, "col") or call.argument(1, "cols") or call.argument(1, "entity") or {}
        parts = (
            [x["expression"] for x in given["arguments"]] if given.get("function_name") == "row" else [given]
        )
        (table,) = call.tables()
        is_plain = table.name in names and not table.definition() and all("column_names" in x for x in parts)
        yield [each["column_names"][-1] for each in parts] if is_plain else []


def _subjects(part: Fragment) -> Iterator[Fragment]:
    """The tables, views and functions whose rows a query judges, and does not merely look up."""
    node = part.node
    if inner := part.definition():
        yield from _subjects(inner)
    elif part.is_macro:
        for table in part.tables()[: 1 if part.function == "dq_orphans" else None]:
            yield from _subjects(table)
    elif node["type"] in ("BASE_TABLE", "TABLE_FUNCTION"):
        yield part
    else:
        only_looks_up = (
            node.get("join_type") in ("LEFT", "SEMI", "ANTI") or node.get("setop_type") == "EXCEPT"
        )
        children = [node.get(key) for key in ("from_table", "left", "right")] + node.get("children", [])
        for child in list(filter(None, children))[: 1 if only_looks_up else None]:
            yield from _subjects(part.inner(child))
