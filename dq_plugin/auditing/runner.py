"""Run an audit: refresh the monitors, judge every check on one snapshot, and store the run."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb

from dq_plugin import catalog
from dq_plugin.auditing import history
from dq_plugin.auditing.checks import Check, read_checks, refuse_unknown
from dq_plugin.auditing.evaluate import Job, evaluate
from dq_plugin.auditing.results import Result, Run
from dq_plugin.auditing.sources import unoptimised_plans
from dq_plugin.auditing.statements import parse_select, parse_source
from dq_plugin.db.errors import DatabaseError, DataError, DqError
from dq_plugin.db.transactions import in_transaction
from dq_plugin.db.wording import cause


def audit(
    con: duckdb.DuckDBPyConnection,
    checks: str | Path | Mapping[str, Any],
    *,
    vars: Mapping[str, Any] | None = None,
    only: str | Sequence[str] = (),
) -> Run:
    """Run checks, each a query that returns the offending rows, and store the run in the history tables.

    A check that cannot run becomes a result with the status `error`, and the others still run. On a read-only
    connection nothing is stored.

    Args:
        checks: A TOML file, or a dict of the same shape: `{"checks": {"NAME": {"query": "..."}}}`.
        vars: The value of each `$name` in the queries.
        only: The checks to run. The default is all.
    """
    if in_transaction(con):
        raise DatabaseError(
            "An audit takes its own snapshot. Commit or roll back the open transaction first."
        )
    started_at, start = datetime.now(UTC), time.perf_counter()
    every, defaults = read_checks(checks)
    only = [only] if isinstance(only, str) else only
    refuse_unknown(only, [check.name for check in every], "There is no check")
    _refuse_unused(vars or {}, every)
    values = {name.lower(): each for name, each in (*defaults.items(), *(vars or {}).items())}
    chosen = [check for check in every if not only or check.name in only]
    jobs, unparsed = _parse(con, chosen, values)

    writable = not catalog.is_read_only(con)
    own = history.create_tables(con) if writable else history.own_tables(con)
    refreshes = list(_refresh_monitors(con, writable))
    try:
        results, models = _judge(con, jobs, own)
        run = Run(
            run_id=None,
            started_at=started_at,
            seconds=time.perf_counter() - start,
            checks_file=None if isinstance(checks, Mapping) else str(checks),
            vars={name: str(each) for name, each in values.items()},
            models=models,
            results=refreshes + [unparsed.get(check.name) or results[check.name] for check in chosen],
        )
        tables = {job.check.name: job.rows_table for job in jobs}
        return replace(run, run_id=history.store(con, run, tables)) if writable else run
    finally:
        for job in jobs:
            con.execute(f"DROP TABLE IF EXISTS temp.{job.rows_table}")


def _refuse_unused(given: Mapping[str, Any], checks: list[Check]) -> None:
    """A misspelt variable would leave the default in force, and the wrong month audited."""
    text = " ".join(f"{check.query} {check.source}" for check in checks).lower()
    refuse_unknown(
        [name.lower() for name in given],
        sorted(set(re.findall(r"\$(\w+)", text))),
        "No check uses the variable",
    )


def _parse(
    con: duckdb.DuckDBPyConnection, checks: list[Check], values: Mapping[str, Any]
) -> tuple[list[Job], dict[str, Result]]:
    """The checks that parse, and a result for each that does not."""
    jobs, unparsed = [], {}
    for number, check in enumerate(checks):
        owner = f'check "{check.name}"'
        try:
            select = parse_select(con, check.query, values, f"The query of {owner}")
            source = (
                parse_source(con, check.source, values, f"The source of {owner}") if check.source else None
            )
        except (duckdb.Error, DataError) as error:
            unparsed[check.name] = _broken(check, error)
        else:
            jobs.append(Job(check, select, source, f"_dq_failing_{number}"))
    return jobs, unparsed


def _refresh_monitors(con: duckdb.DuckDBPyConnection, writable: bool) -> Iterator[Result]:
    """Score each monitor's new points. Gives a result for each that stays behind or ignores rows."""
    for model in catalog.active_models(con):
        if model.kind != "series":
            continue
        name = f"refresh of {model.name}"
        if not writable:
            yield Result(name, "warn", "warn", message="skipped, as the database is open read-only")
            continue
        try:
            from dq_plugin.monitoring.refreshing import catch_up

            if warning := catch_up(con, model).warning:
                yield Result(name, "warn", "warn", message=warning)
        except Exception as error:  # Whatever went wrong there, the checks' results are still wanted.
            yield Result(name, "error", message=cause(error, kind=True))


def _judge(
    con: duckdb.DuckDBPyConnection, jobs: list[Job], own: set[str]
) -> tuple[dict[str, Result], dict[str, int]]:
    """Each check's result and each model's version, all from one snapshot.

    A failed statement aborts the transaction, and the snapshot goes with it. So after an error the remaining
    checks run in a new one, and those that had finished queue up again behind them.
    """
    results: dict[str, Result] = {}
    queue = list(jobs)
    while True:
        with unoptimised_plans(con), _snapshot(con):
            models = {model.name: model.version for model in catalog.active_models(con)}
            cleared = _cleared_keys(con) if "dq_verdicts" in own else {}
            for position, job in enumerate(queue):
                name = job.check.name
                try:
                    results[name] = evaluate(con, job, cleared.get(name, 0), own)
                except duckdb.InterruptException:
                    raise
                except (duckdb.Error, DqError) as error:
                    results[name] = _broken(job.check, error)
                    queue = queue[position + 1 :] + queue[:position]
                    break
            else:
                return results, models


@contextmanager
def _snapshot(con: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """A transaction that can write only temporary tables, whatever a check calls."""
    con.execute("BEGIN TRANSACTION READ ONLY")
    try:
        yield
    finally:
        # This rolls back a transaction that an error has aborted.
        con.execute("COMMIT")


def _cleared_keys(con: duckdb.DuckDBPyConnection) -> dict[str, int]:
    query = "SELECT check_name, count(*) FROM dq_verdicts WHERE verdict = 'cleared' GROUP BY check_name"
    return dict(con.execute(query).fetchall())


def _broken(check: Check, error: Exception) -> Result:
    message = cause(error, kind=True)
    return Result(
        check.name, "error", check.severity, message=message, description=check.description, query=check.query
    )
