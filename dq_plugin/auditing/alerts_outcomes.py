"""What an alert may say of an audit: names and counts, but no result's message, which can quote rows."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from duckdb import DuckDBPyConnection

from dq_plugin import catalog
from dq_plugin.auditing.alerts import Outcome
from dq_plugin.auditing.evaluate import ParsedCheck
from dq_plugin.auditing.lineage import ROW_RULES
from dq_plugin.auditing.results import Result, Run
from dq_plugin.db.fetching import first_column
from dq_plugin.db.statements import Node, column_references, nodes
from dq_plugin.monitoring.watching.registry import table_watches

_CONDITIONS = ("where_clause", "having", "qualify", "group_expressions")


def outcomes(con: DuckDBPyConnection, run: Run, jobs: Mapping[str, ParsedCheck]) -> Iterator[Outcome]:
    """The outcome of each check that ran. The jobs' tables of failing rows must still exist."""
    watches = {f"changes in {each.name}".lower(): each for each in table_watches(con)}
    # A refresh that went well has no result.
    names = [each.name for each in catalog.active_models(con, "series")] + [x.name for x in watches.values()]
    refreshes = [Result(f"refresh of {name}", "pass") for name in names]
    for name, result in {each.check_name: each for each in refreshes + run.results}.items():
        is_bad = result.status in ("warn", "fail") and result.failures
        if is_bad and name.lower() in watches:
            from dq_plugin.monitoring.watching.store import Store

            causes = Store(con, watches[name.lower()]).causes()
            yield Outcome(name, result.status, _detail(result), causes=causes)
        else:
            columns = _columns(con, jobs[name]) if is_bad and name in jobs else ()
            yield Outcome(name, result.status, _detail(result), columns)


def _detail(result: Result) -> str:
    parts = [replace(result, message=None).detail]
    if result.status != "pass":
        is_empty = (result.message or "").startswith("empty source")
        parts += ["could not run"] * (result.status == "error") + ["its source is empty"] * is_empty
        parts += ["dq_results says why"] * bool(result.message)
        parts += [" ".join((result.description or "").split())]
    return "; ".join(filter(None, parts))


def _columns(con: DuckDBPyConnection, job: ParsedCheck) -> tuple[str, ...]:
    """The columns that the failing rows name, as a scan's findings do, or else those that the query tests.

    Only the name of a column in the database counts, so that no value can pass for one.
    """
    known = set(first_column(con, "SELECT lower(column_name) FROM duckdb_columns() WHERE NOT internal"))
    named = first_column(con, f"SELECT DISTINCT record ->> 'column_name' FROM {job.rows_table} ORDER BY 1")
    tested = ([parts[-1] for parts in column_references(each)] for each in _tests(job.select.tree))
    for names in (filter(None, named), *tested):
        if found := [each for each in names if each.lower() in known and not each.startswith("dq_")]:
            return tuple(dict.fromkeys(found))
    return ()


def _tests(tree: Node) -> list[list[Node]]:
    """The parts of a query that pick the failing rows, best first: what rules judge, conditions, joins."""
    calls = [node["function"] for node in nodes(tree) if node.get("type") == "TABLE_FUNCTION"]
    judged = [
        call["arguments"][1]
        for call in calls
        if call["function_name"].lower() in ROW_RULES and call["arguments"][1:]
    ]
    conditions = [node[key] for node in nodes(tree) for key in _CONDITIONS if node.get(key)]
    joins = [node["condition"] for node in nodes(tree) if node.get("condition")]
    return [judged, [call["arguments"][1:] for call in calls] + conditions, joins]
