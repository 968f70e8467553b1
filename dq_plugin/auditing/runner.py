"""Run an audit: refresh monitors and watches, judge every check on one snapshot, and store the run."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb

from dq_plugin import catalog
from dq_plugin.auditing import history, privacy, verdicts
from dq_plugin.auditing.checks import Check, read_checks, refuse_unknown
from dq_plugin.auditing.evaluate import ParsedCheck, evaluate
from dq_plugin.auditing.lineage import read_source, source_id, top
from dq_plugin.auditing.refreshes import refresh_all
from dq_plugin.auditing.results import Result, Run
from dq_plugin.auditing.sources import Own
from dq_plugin.auditing.variables import read_select, values_for, with_exact_variables
from dq_plugin.catalog.connection import ensure_enabled
from dq_plugin.catalog.versions import owner
from dq_plugin.db.connections import is_read_only
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import DatabaseError, DataError, DqError, SettingError
from dq_plugin.db.fetching import first_column, value
from dq_plugin.db.quoting import literal
from dq_plugin.db.transactions import in_transaction

_CLEARING = "_dq_clearing"


@with_default_settings
def audit(
    con: duckdb.DuckDBPyConnection,
    checks: str | Path | Mapping[str, Any],
    *,
    vars: Mapping[str, Any] | None = None,
    only: str | Sequence[str] = (),
) -> Run:
    """Run checks, each a query that returns the offending rows, and store the run in the history tables.

    A check that cannot run becomes a result with the status `error`, and the others still run. The file's
    alerts are sent last. On a read-only connection nothing is stored or sent.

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
    file = read_checks(checks)
    if not (every := file.checks + [each.check for each in file.watches]):
        raise SettingError(f'{file.where} has no checks. Write each as [checks.NAME], then query = "...".')
    only = [only] if isinstance(only, str) else only
    refuse_unknown(only, [check.name for check in every], "There is no check")
    values = values_for(file, vars or {})
    alerts = file.alerts.given(values)
    chosen = [check for check in every if not only or check.name in only]
    with history.WRITING:
        ensure_enabled(con)
    jobs, unparsed = _parse(con, chosen, values)

    writable = not is_read_only(con)
    with history.WRITING:
        if writable:
            history.create_tables(con)
            verdicts.tie(con)
        refreshes = list(refresh_all(con, file.watches, writable))
    if file.watches:  # Their views may not have existed before.
        jobs, unparsed = _parse(con, chosen, values)
    try:
        results, models = _judge(con, jobs, _own(con))
        run = Run(
            run_id=None,
            started_at=started_at,
            seconds=time.perf_counter() - start,
            checks_file=None if isinstance(checks, Mapping) else str(checks),
            vars=privacy.shown_variables(values),
            models=models,
            results=refreshes + [unparsed.get(check.name) or results[check.name] for check in chosen],
        )
        return history.record(con, run, {job.check.name: job for job in jobs}, alerts)
    finally:
        for table in [_CLEARING, *(name for job in jobs for name in (job.rows_table, job.cleared_table))]:
            con.execute(f"DROP TABLE IF EXISTS temp.{table}")


def _parse(
    con: duckdb.DuckDBPyConnection, checks: list[Check], values: Mapping[str, Any]
) -> tuple[list[ParsedCheck], dict[str, Result]]:
    """The checks that parse, and a result for each that does not."""
    jobs, unparsed = [], {}
    for number, check in enumerate(checks):
        whose = f'of check "{check.name}"'
        try:
            select = with_exact_variables(con, read_select(con, check.query, values, f"The query {whose}"))
            source = read_source(con, check.source, values, f"The source {whose}") if check.source else None
            origin = source_id(top(con, select)) if check.key else ""
        except (duckdb.Error, DataError) as error:
            unparsed[check.name] = _broken(check, error, values)
        else:
            jobs.append(ParsedCheck(check, select, source, origin, f"_dq_failing_{number}"))
    return jobs, unparsed


def _own(con: duckdb.DuckDBPyConnection) -> Own:
    monitors = catalog.active_models(con, "series")
    owners = {owner(model.name) for model in monitors}
    relations = catalog.objects.own_relations(con)
    names = {name for name, each in relations.items() if each.kind == "TABLE" or each.owner in owners}
    watched = {
        name: model.source
        for model in monitors
        for name in names
        if name.startswith(catalog.table_name(model.name, model.version, "").lower())
    }
    return Own(names, watched)


def _judge(
    con: duckdb.DuckDBPyConnection, jobs: list[ParsedCheck], own: Own
) -> tuple[dict[str, Result], dict[str, int]]:
    """Each check's result and each model's version, all from one snapshot.

    A failed statement aborts the transaction, and the snapshot goes with it. So after an error the remaining
    checks run in a new one, and those that had finished queue up again behind them.
    """
    results: dict[str, Result] = {}
    queue = list(jobs)
    while True:
        with _snapshot(con):
            models = {model.name: model.version for model in catalog.active_models(con)}
            reviewed = _load_verdicts(con) if "dq_verdicts" in own.names else set()
            for position, job in enumerate(queue):
                name = job.check.name
                try:
                    results[name] = evaluate(con, job, _CLEARING if name in reviewed else None, own)
                except duckdb.InterruptException:
                    raise
                except (duckdb.Error, DqError) as error:
                    results[name] = _broken(job.check, error, job.select.values)
                    queue = queue[position + 1 :] + queue[:position]
                    break
            else:
                return results, models


@contextmanager
def _snapshot(con: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """A transaction that can write only temporary tables, whatever a check calls."""
    # Sources are found in the plan from before the optimiser, which drops the scan of an empty table.
    shown = value(con, "SELECT current_setting('explain_output')")
    con.execute("SET explain_output = 'all'; BEGIN TRANSACTION READ ONLY")
    try:
        yield
    finally:
        # This rolls back a transaction that an error has aborted.
        con.execute(f"COMMIT; SET explain_output = {literal(shown)}")


def _load_verdicts(con: duckdb.DuckDBPyConnection) -> set[str]:
    """Put the verdicts that clear rows in a temporary table, and give the names of their checks."""
    # The rows of one key may have had different verdicts.
    clearing = f"FROM ({verdicts.tied(con)}) WHERE verdict = 'cleared' OR len(confirmed_rows) > 0"
    con.execute(f"CREATE OR REPLACE TEMP TABLE {_CLEARING} AS {clearing}")
    return set(first_column(con, f"SELECT DISTINCT check_name FROM {_CLEARING}"))


def _broken(check: Check, error: Exception, values: Mapping[str, Any]) -> Result:
    sql = f"{check.query}\n{check.source or ''}"
    return check.result("error", message=privacy.message(error, sql, values))
