"""Run one check, and keep its failing rows in a temporary table."""

import time
from dataclasses import dataclass

import duckdb

from dq_plugin.auditing import verdicts
from dq_plugin.auditing.checks import Check, refuse_unknown
from dq_plugin.auditing.lineage import top
from dq_plugin.auditing.results import Result
from dq_plugin.auditing.shares import NAME_THE_ROWS, count, examined
from dq_plugin.auditing.sources import Own, empty_sources
from dq_plugin.auditing.variables import Select
from dq_plugin.db import sqlfiles
from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import value
from dq_plugin.db.quoting import identifier, literal

MAX_STORED_ROWS = 100_000


@dataclass(frozen=True)
class ParsedCheck:
    """A check with its SQL parsed, and the temporary table for its rows."""

    check: Check
    select: Select
    source: Select | None
    source_id: str
    rows_table: str

    @property
    def cleared_table(self) -> str:
        """The temporary table for the keys and ids of its cleared rows."""
        return f"{self.rows_table}_cleared"


def evaluate(con: duckdb.DuckDBPyConnection, job: ParsedCheck, clearing: str | None, own: Own) -> Result:
    """Judge a check. `clearing` is the table of the verdicts that clear rows, if this check has any."""
    start = time.perf_counter()
    check = job.check
    empty = empty_sources(con, check, job.select, job.source, own)
    fewest, total = (None, None) if check.max_share is None else examined(top(con, job.select), job.source)
    failures, cleared = _find(con, job, clearing if check.key else None)
    if check.out_of and job.source and total is None and failures > (check.max_failures or 0):
        fewest = total = count(con, job.source)
    if not empty and check.tolerates(failures, fewest) != check.tolerates(failures, total):
        raise DataError(
            f"{failures:,} failures are within max_share of all {total:,} rows, but not of the {fewest:,} "
            f"that a part of the WHERE picks. {NAME_THE_ROWS}"
        )
    passed = not empty and check.tolerates(failures, total)
    return check.result(
        "pass" if passed else "warn" if check.severity == "warn" else "fail",
        failures=failures,
        cleared=cleared,
        total=total,
        message=f"empty source: {', '.join(empty)} (allow_empty permits it)" if empty else None,
        seconds=time.perf_counter() - start,
    )


def _find(con: duckdb.DuckDBPyConnection, job: ParsedCheck, clearing: str | None) -> tuple[int, int]:
    """Count the failing and the cleared rows, and keep the former. Below the cap, the query runs once."""
    table, values = job.rows_table, job.select.values
    rows = f"SELECT {_key(con, job)} AS key, _dq_row FROM ({job.select.text}) AS _dq_row"

    def keep(limit: int) -> int:
        con.execute(sqlfiles.query("auditing/keep_rows", table=table, rows=rows, limit=limit), values)
        return int(value(con, f"SELECT count(*) FROM {table}"))

    found = keep(MAX_STORED_ROWS)
    is_capped = found == MAX_STORED_ROWS
    if is_capped:
        ((found,),) = con.execute(f"SELECT count(*) FROM ({rows})", values).fetchall()
    if clearing is None:
        return found, 0

    given = f"FROM {clearing} WHERE check_name = {literal(job.check.name)}"
    stored = f"SELECT rowid AS place, key, record FROM {table}"
    found_again = f"SELECT 0 AS place, key, to_json(_dq_row) AS record FROM ({rows})"
    kept, every = (
        verdicts.identified(f"{each} WHERE key IN (SELECT key {given})", literal(job.source_id))
        for each in (stored, found_again)
    )
    statement = sqlfiles.query(
        "auditing/cleared_rows",
        table=job.cleared_table,
        rows=every if is_capped else kept,
        verdicts=given,
        untied=literal(verdicts.untied_apply(con, job.check.name, job.source_id)),
    )
    con.execute(statement, values if is_capped else {})
    cleared = int(value(con, f"SELECT count(*) FROM {job.cleared_table}"))
    if is_capped and cleared:
        keep(MAX_STORED_ROWS + cleared)
    # Once its cleared copies are gone, a row's number could no longer be told.
    con.execute(f"UPDATE {table} SET row_id = kept.row_id FROM ({kept}) AS kept WHERE {table}.rowid = place")
    con.execute(f"DELETE FROM {table} WHERE row_id IN (SELECT row_id FROM {job.cleared_table})")
    return found - cleared, cleared


def _key(con: duckdb.DuckDBPyConnection, job: ParsedCheck) -> str:
    """SQL for a row's key: one column as text, or several as a JSON array of texts."""
    if not job.check.key:
        return "NULL::VARCHAR"
    described = con.execute(f"DESCRIBE FROM ({job.select.text})", job.select.values).fetchall()
    types = {name.lower(): sql_type for name, sql_type, *_ in described}
    refuse_unknown(map(str.lower, job.check.key), types, "The query does not return the key column")
    texts = [
        # The text of a TIMESTAMPTZ depends on the session's time zone, and a verdict must not.
        f"timezone('UTC', {identifier(name)})::VARCHAR"
        if types[name.lower()] == "TIMESTAMP WITH TIME ZONE"
        else f"{identifier(name)}::VARCHAR"
        for name in job.check.key
    ]
    return texts[0] if len(texts) == 1 else f"to_json([{', '.join(texts)}])::VARCHAR"
