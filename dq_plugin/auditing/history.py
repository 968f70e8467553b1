"""The tables that remember audits: dq_runs, dq_results, dq_failures and dq_verdicts."""

import json
import threading
from collections.abc import Mapping
from dataclasses import asdict, replace

import duckdb

from dq_plugin.auditing import verdicts
from dq_plugin.auditing.alerts import Alerts
from dq_plugin.auditing.alerts_outcomes import outcomes
from dq_plugin.auditing.evaluate import MAX_STORED_ROWS, ParsedCheck
from dq_plugin.auditing.results import Run
from dq_plugin.catalog import objects
from dq_plugin.catalog.connection import ensure_enabled
from dq_plugin.db import sqlfiles
from dq_plugin.db.connections import is_read_only, require_writable
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import first_column, value
from dq_plugin.db.quoting import literal
from dq_plugin.db.transactions import transaction
from dq_plugin.training.settings import check, number

WRITING = threading.RLock()
"""Only one process can write to a file, so this makes audits on its cursors take turns to write."""

_TABLES = {
    "dq_runs": "A row per audit.",
    "dq_results": "A row per audit and check.",
    "dq_failures": f"A row per failing row, up to {MAX_STORED_ROWS:,} for each audit and check.",
    "dq_verdicts": "The reviewers' latest decision on each check and key.",
}


def create_tables(con: duckdb.DuckDBPyConnection) -> None:
    """Create the tables that are missing."""
    tables = [
        objects.Definition("TABLE", name, sqlfiles.query(f"auditing/tables/{name}"), comment)
        for name, comment in _TABLES.items()
    ]
    with transaction(con):
        objects.create(con, tables)


def record(con: duckdb.DuckDBPyConnection, run: Run, jobs: Mapping[str, ParsedCheck], alerts: Alerts) -> Run:
    """Store a run together with its alerts, unless the database is read-only, and then send them."""
    with WRITING:
        if not is_read_only(con):
            news = list(outcomes(con, run, jobs)) if alerts.destinations else []
            with transaction(con):
                run = replace(run, run_id=store(con, run, jobs))
                alerts.queue(con, news)
        return replace(run, alerts=alerts.send(con))


def store(con: duckdb.DuckDBPyConnection, run: Run, jobs: Mapping[str, ParsedCheck]) -> int:
    """Store a run, whole or not at all, with the failing rows of each check's job. Returns its id."""
    started_at = run.started_at.isoformat()
    sources = {name: job.source_id for name, job in jobs.items()}
    with WRITING, transaction(con):
        run_id = int(value(con, "SELECT coalesce(max(run_id), 0) + 1 FROM dq_runs"))
        con.execute(
            "INSERT INTO dq_runs VALUES (?, ?::TIMESTAMPTZ, ?, ?, ?, ?::JSON::MAP(VARCHAR, VARCHAR))",
            [run_id, started_at, run.seconds, run.status, run.checks_file, json.dumps(run.vars)],
        )
        con.execute(
            sqlfiles.query("auditing/store_results"),
            {
                "run_id": run_id,
                "started_at": started_at,
                "models": json.dumps(run.models),
                "results": [asdict(x) | {"source_id": sources.get(x.check_name)} for x in run.results],
            },
        )
        for result in run.results:
            job = jobs.get(result.check_name)
            if job is None or result.failures is None:
                continue
            if result.failures:
                rows = f"SELECT ?, ?, key, record, row_id FROM {job.rows_table} LIMIT {MAX_STORED_ROWS}"
                con.execute(f"INSERT INTO dq_failures {rows}", [run_id, result.check_name])
            if result.cleared:
                statement = sqlfiles.query("auditing/tie_first_met", table=job.cleared_table)
                con.execute(statement, [result.check_name])
            # Without variables, a check has met all its rows. Any that come later were never reviewed.
            is_whole = job.check.key and not (job.select.values or result.message)
            if is_whole and verdicts.untied_apply(con, result.check_name, job.source_id):
                con.execute(
                    "UPDATE dq_verdicts SET cleared_rows = [], confirmed_rows = [] "
                    "WHERE check_name = ? AND verdict = 'cleared' AND cleared_rows IS NULL",
                    [result.check_name],
                )
    return run_id


def checks_of_run(con: duckdb.DuckDBPyConnection, run_id: int | None) -> tuple[int, list[str]]:
    """The id of a run, by default the latest, and the names of its checks."""
    has_runs = "dq_runs" in objects.own_relations(con)
    latest = value(con, "SELECT max(run_id) FROM dq_runs") if has_runs else None
    if latest is None:
        raise DataError("The database holds no audit yet. Run dq audit first.")
    run_id = latest if run_id is None else run_id
    checks = first_column(con, "SELECT check_name FROM dq_results WHERE run_id = ?", run_id)
    if not checks:
        raise DataError(f"There is no run {run_id}. The latest is {latest}, and dq_runs lists them all.")
    return run_id, checks


@with_default_settings
def prune(con: duckdb.DuckDBPyConnection, keep_days: float) -> int:
    """Delete the runs that are older than `keep_days`, with their results and rows, and return their count.

    The latest run, all verdicts and all alerts stay.
    """
    check({"--keep-days": keep_days}, {"--keep-days": number(0)})
    require_writable(ensure_enabled(con))
    if "dq_runs" not in objects.own_relations(con):
        return 0
    # The latest run always stays, so that its run_id is never given out again.
    is_old = f"epoch(now()) - epoch(started_at) > {literal(float(keep_days))} * 86400"
    old = f"SELECT run_id FROM dq_runs WHERE {is_old} AND run_id < (SELECT max(run_id) FROM dq_runs)"
    with WRITING, transaction(con):
        verdicts.tie(con)
        for table in ("dq_failures", "dq_results"):
            con.execute(f"DELETE FROM {table} WHERE run_id IN ({old})")
        return int(value(con, f"DELETE FROM dq_runs WHERE run_id IN ({old})"))
