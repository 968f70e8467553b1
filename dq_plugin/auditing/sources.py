"""Find the tables that a check reads, as an empty one makes any check look clean."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb

from dq_plugin.auditing.checks import Check
from dq_plugin.auditing.statements import Select, bare_name, whole
from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import value
from dq_plugin.db.quoting import literal
from dq_plugin.db.relations import find_relation


@contextmanager
def unoptimised_plans(con: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """Make EXPLAIN show the plan from before the optimiser, which drops the scan of an empty table."""
    before = value(con, "SELECT current_setting('explain_output')")
    con.execute("SET explain_output = 'all'")
    try:
        yield
    finally:
        con.execute(f"SET explain_output = {literal(before)}")


def empty_sources(
    con: duckdb.DuckDBPyConnection, check: Check, select: Select, source: Select | None, own: set[str]
) -> list[str]:
    """The names of the empty sources that the check does not allow. `own` are the plugin's tables.

    A view counts only where it is given to a macro: elsewhere it may well be a list of offenders.
    """
    if check.allow_empty is True:
        return []
    allowed = set(own)
    for name in check.allow_empty or ():
        relation = find_relation(con, name).sql
        allowed.update(map(bare_name, [relation, *_scanned(con, whole(relation))]))
    tables = [
        table for table in (*_scanned(con, select), *select.arguments) if bare_name(table) not in allowed
    ]
    empty = {bare_name(table): None for table in tables if _is_empty(con, whole(table))}
    if not empty and source and _is_empty(con, source):
        return [" ".join(str(check.source).split())]
    return list(empty)


def count_source(con: duckdb.DuckDBPyConnection, select: Select, source: Select | None, own: set[str]) -> int:
    """The number of rows that a tolerated share is a share of."""
    if source is None:
        named = [table for table in select.named if bare_name(table) not in own] or list(select.named)
        if len(named) != 1:
            raise DataError('max_share needs one table to count. Name it: source = "TABLE"')
        source = whole(named[0])
    return int(con.execute(f"SELECT count(*) FROM ({source.text})", source.values).fetchall()[0][0])


def _scanned(con: duckdb.DuckDBPyConnection, select: Select) -> list[str]:
    """Every table under the query's views and macros."""
    tables = []

    def visit(node: dict[str, Any]) -> None:
        if "Table" in node:
            tables.append(node["Table"])

    plans = dict(con.execute(f"EXPLAIN (FORMAT json) FROM ({select.text})", select.values).fetchall())
    json.loads(plans["logical_plan"], object_hook=visit)
    return list(dict.fromkeys(tables))


def _is_empty(con: duckdb.DuckDBPyConnection, select: Select) -> bool:
    return not con.execute(f"SELECT 1 FROM ({select.text}) LIMIT 1", select.values).fetchall()
