"""The tables that remember audits: dq_runs, dq_results, dq_failures and dq_verdicts."""

import json
from collections.abc import Mapping
from dataclasses import asdict

import duckdb

from dq_plugin.auditing.evaluate import MAX_STORED_ROWS
from dq_plugin.auditing.results import Run
from dq_plugin.catalog import objects, require_writable
from dq_plugin.db import sqlfiles
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.fetching import value
from dq_plugin.db.quoting import literal
from dq_plugin.db.transactions import transaction

_TABLES = {
    "dq_runs": "A row per audit.",
    "dq_results": "A row per audit and check.",
    "dq_failures": f"A row per failing row, up to {MAX_STORED_ROWS:,} for each audit and check.",
    "dq_verdicts": "The reviewers' latest decision on each check and key.",
}


def own_tables(con: duckdb.DuckDBPyConnection) -> set[str]:
    """The names of the plugin's tables, in lower case."""
    return {each.name.lower() for each in objects.owned(con) if each.kind == "TABLE"}


def create_tables(con: duckdb.DuckDBPyConnection) -> set[str]:
    """Create the tables that are missing, and return the names of all the plugin's."""
    own = own_tables(con)
    missing = [
        objects.Definition("TABLE", name, sqlfiles.query(f"auditing/tables/{name}"), comment)
        for name, comment in _TABLES.items()
        if name not in own
    ]
    if missing:
        with transaction(con):
            objects.create(con, missing)
    return own | _TABLES.keys()


def store(con: duckdb.DuckDBPyConnection, run: Run, rows_tables: Mapping[str, str]) -> int:
    """Store a run, whole or not at all, with the failing rows in each check's table. Returns its id."""
    started_at = run.started_at.isoformat()
    with transaction(con):
        fields = [started_at, run.seconds, run.status, run.checks_file, json.dumps(run.vars)]
        ((run_id,),) = con.execute(sqlfiles.query("auditing/store_run"), fields).fetchall()
        con.execute(
            sqlfiles.query("auditing/store_results"),
            {
                "run_id": run_id,
                "started_at": started_at,
                "models": json.dumps(run.models),
                "results": [asdict(result) for result in run.results],
            },
        )
        for result in run.results:
            if result.failures:
                table = rows_tables[result.check_name]
                statement = sqlfiles.query("auditing/store_failures", table=table, limit=MAX_STORED_ROWS)
                con.execute(statement, [run_id, result.check_name])
    return int(run_id)


def checks_of_run(con: duckdb.DuckDBPyConnection, run_id: int | None) -> tuple[int, list[str]]:
    """The id of a run, by default the latest, and the names of its checks."""
    latest = value(con, "SELECT max(run_id) FROM dq_runs") if "dq_runs" in own_tables(con) else None
    if latest is None:
        raise DataError("The database holds no audit yet. Run dq audit first.")
    run_id = latest if run_id is None else run_id
    checks = con.execute("SELECT check_name FROM dq_results WHERE run_id = ?", [run_id]).fetchall()
    if not checks:
        raise DataError(f"There is no run {run_id}. The latest is {latest}, and dq_runs lists them all.")
    return run_id, [name for (name,) in checks]


def prune(con: duckdb.DuckDBPyConnection, keep_days: float) -> int:
    """Delete the runs that are older than `keep_days`, with their results and rows, and return their count.

    The latest run and all verdicts stay.
    """
    if not keep_days >= 0:
        raise SettingError(f"--keep-days must be 0 or more, not {keep_days}.")
    require_writable(con)
    if "dq_runs" not in own_tables(con):
        return 0
    old = sqlfiles.query("auditing/old_runs", days=literal(keep_days))
    with transaction(con):
        for table in ("dq_failures", "dq_results"):
            con.execute(f"DELETE FROM {table} WHERE run_id IN ({old})")
        return int(value(con, f"DELETE FROM dq_runs WHERE run_id IN ({old})"))
