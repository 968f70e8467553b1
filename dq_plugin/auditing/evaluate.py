"""Run one check, and keep its failing rows in a temporary table."""

import time
from dataclasses import dataclass

import duckdb

from dq_plugin.auditing.checks import Check, refuse_unknown
from dq_plugin.auditing.results import Result
from dq_plugin.auditing.sources import count_source, empty_sources
from dq_plugin.auditing.statements import Select
from dq_plugin.db import sqlfiles
from dq_plugin.db.quoting import identifier, literal

MAX_STORED_ROWS = 100_000


@dataclass(frozen=True)
class Job:
    """A check with its SQL parsed, and the temporary table for its rows."""

    check: Check
    select: Select
    source: Select | None
    rows_table: str


def evaluate(con: duckdb.DuckDBPyConnection, job: Job, cleared_keys: int, own: set[str]) -> Result:
    """Judge a check, of whose keys reviewers have cleared so many. `own` are the plugin's tables."""
    start = time.perf_counter()
    check = job.check
    empty = empty_sources(con, check, job.select, job.source, own)
    total = None if check.max_share is None else count_source(con, job.select, job.source, own)
    failures, cleared = _find(con, job, cleared_keys if check.key else 0)
    passed = not empty and check.tolerates(failures, total)
    return Result(
        check_name=check.name,
        status="pass" if passed else "warn" if check.severity == "warn" else "fail",
        severity=check.severity,
        failures=failures,
        cleared=cleared,
        total=total,
        message=f"empty source: {', '.join(empty)} (allow_empty permits it)" if empty else None,
        seconds=time.perf_counter() - start,
        description=check.description,
        query=check.query,
    )


def _find(con: duckdb.DuckDBPyConnection, job: Job, cleared_keys: int) -> tuple[int, int]:
    """Count the failing and the cleared rows, and keep the former. Below the cap, the query runs once."""
    rows = sqlfiles.query("auditing/keyed_rows", query=job.select.text, key=_key(con, job))
    is_cleared = (
        sqlfiles.query("auditing/is_cleared", check=literal(job.check.name)) if cleared_keys else "false"
    )

    def keep(limit: int) -> None:
        statement = sqlfiles.query("auditing/keep_rows", table=job.rows_table, rows=rows, limit=limit)
        con.execute(statement, job.select.values)

    def count(relation: str, values: dict[str, object]) -> tuple[int, int]:
        statement = sqlfiles.query("auditing/count_rows", rows=relation, cleared=is_cleared)
        ((found, cleared),) = con.execute(statement, values).fetchall()
        return found, cleared

    room = MAX_STORED_ROWS + cleared_keys
    keep(room)
    found, cleared = count(job.rows_table, {})
    if found == room:
        found, cleared = count(f"({rows})", job.select.values)
        if cleared > cleared_keys:
            # A cleared key that many rows share may have crowded out failing rows.
            keep(MAX_STORED_ROWS + cleared)
    if cleared:
        con.execute(f"DELETE FROM {job.rows_table} WHERE {is_cleared}")
    return found - cleared, cleared


def _key(con: duckdb.DuckDBPyConnection, job: Job) -> str:
    """SQL for a row's key: one column as text, or several as a JSON array of texts."""
    if not job.check.key:
        return "NULL::VARCHAR"
    described = con.execute(f"DESCRIBE FROM ({job.select.text})", job.select.values).fetchall()
    types = {name.lower(): sql_type for name, sql_type, *_ in described}
    refuse_unknown(
        [name.lower() for name in job.check.key], types, "The query does not return the key column"
    )
    texts = [
        # The text of a TIMESTAMPTZ depends on the session's time zone, and a verdict must not.
        f"timezone('UTC', {identifier(name)})::VARCHAR"
        if types[name.lower()] == "TIMESTAMP WITH TIME ZONE"
        else f"{identifier(name)}::VARCHAR"
        for name in job.check.key
    ]
    return texts[0] if len(texts) == 1 else f"to_json([{', '.join(texts)}])::VARCHAR"
