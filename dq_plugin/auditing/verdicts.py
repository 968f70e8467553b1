"""Tie each verdict to the rows that were reviewed.

A row's id is a digest of its check's source and its content, and then its number among the exact copies.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import duckdb

from dq_plugin.auditing.lineage import source_id, top
from dq_plugin.auditing.variables import read_select
from dq_plugin.db import sqlfiles
from dq_plugin.db.errors import DataError, DqError
from dq_plugin.db.quoting import literal


@dataclass(frozen=True)
class Verdict:
    """A row of a reviewer's file."""

    check: str
    key: str
    verdict: str
    reviewer: str | None
    note: str | None
    row_id: str | None


def store(
    con: duckdb.DuckDBPyConnection, given: list[Verdict], run: int | None, saved_at: float
) -> dict[str, list[str]]:
    """Add the verdicts of a file that was saved at that time. Gives each check's keys that match no row."""
    tie(con)
    earlier = con.execute("SELECT check_name, key, cleared_rows, confirmed_rows FROM dq_verdicts").fetchall()
    known = {(check, key): rows for check, key, *rows in earlier}
    audited = con.execute("SELECT DISTINCT check_name FROM dq_results WHERE failures IS NOT NULL").fetchall()
    seen = _rows_seen(con, [each for each in given if not each.row_id], run, saved_at)
    by_key: dict[tuple[str, str], list[Verdict]] = defaultdict(list)
    for each in given:
        by_key[each.check, each.key].append(each)
    stored, strays = [], defaultdict(list)
    for (check, key), verdicts in by_key.items():
        cleared, confirmed = known.get((check, key), (None, None))
        rows = dict.fromkeys(cleared or (), "cleared") | dict.fromkeys(confirmed or (), "confirmed")
        for each in sorted(verdicts, key=lambda each: bool(each.row_id)):
            ids = [each.row_id] if each.row_id else seen.get((check, key), [])
            # Confirming a key also takes back the clearing of its rows, which no run stores any more.
            ids = [*ids, *rows] if each.verdict == "confirmed" and not each.row_id else ids
            rows |= dict.fromkeys(ids, each.verdict)
            if not ids and not rows:
                strays[check].append(key)
        is_tied = rows or cleared is not None or ((check,) in audited and (check, key) not in known)
        last = max(verdicts, key=lambda each: each.verdict == "confirmed")
        stored.append(
            {
                "check_name": check,
                "key": key,
                "verdict": last.verdict,
                "reviewer": last.reviewer,
                "note": last.note,
            }
            | {
                f"{verdict}_rows": sorted(each for each in rows if rows[each] == verdict) if is_tied else None
                for verdict in ("cleared", "confirmed")
            }
        )
    con.execute(sqlfiles.query("auditing/store_verdicts"), {"verdicts": json.dumps(stored)})
    return strays


def _rows_seen(
    con: duckdb.DuckDBPyConnection, given: list[Verdict], run: int | None, saved_at: float
) -> dict[tuple[str, str], list[str]]:
    """The ids of the stored rows that verdicts with only a key are about."""
    keys = json.dumps([[each.check, each.key] for each in given])
    runs = sqlfiles.query("auditing/runs_seen", run=literal(run), saved_at=literal(saved_at))
    con.execute(f"CREATE OR REPLACE TEMP TABLE _dq_seen AS {runs}", [keys])
    results = con.execute("SELECT DISTINCT run_id, check_name FROM _dq_seen").fetchall()
    rows = stored_rows(con, results, "SELECT key FROM _dq_seen")
    statement = (
        f"SELECT run_id, check_name, key, list(row_id) FROM ({rows}) "
        "SEMI JOIN _dq_seen USING (run_id, check_name, key) GROUP BY ALL ORDER BY run_id"
    )
    found = con.execute(statement).fetchall() if results else []
    con.execute("DROP TABLE _dq_seen")
    cleared = {(each.check, each.key) for each in given if each.verdict == "cleared"}
    seen: dict[tuple[str, str], list[str]] = {}
    for run_id, check, key, ids in found:
        if set(ids) - set(seen.get((check, key), ids)) and (check, key) in cleared:
            raise DataError(
                f'The failing rows with key {key} of "{check}" changed in run {run_id}. '
                "Say which run was reviewed with --run, or keep the column dq_row that dq failures writes."
            )
        seen[check, key] = ids
    return seen


def identified(rows: str, source: str) -> str:
    """A SELECT that gives `place, key, record` their `row_id`. `source` is SQL for the source's id."""
    return sqlfiles.query("auditing/identified_rows", rows=rows, source=source)


def stored_rows(con: duckdb.DuckDBPyConnection, results: Iterable[tuple[int, str]], keys: str = "") -> str:
    """A SELECT of the failing rows of some runs and checks, with their ids. `keys` may select their keys."""
    selects = []
    for run, check in results:
        rows = (
            "SELECT rowid AS place, run_id, check_name, key, record, row_id AS stored_id FROM dq_failures "
            f"WHERE run_id = {run} AND check_name = {literal(check)}{keys and f' AND key IN ({keys})'}"
        )
        rows = identified(rows, literal(_stored_source(con, run, check)))
        selects.append(f"SELECT * REPLACE (coalesce(stored_id, row_id) AS row_id) FROM ({rows})")
    return " UNION ALL ".join(selects)


def tied(con: duckdb.DuckDBPyConnection) -> str:
    """A SELECT of dq_verdicts, in which a verdict that has no rows yet gets those that were stored for it."""
    reviewed = sqlfiles.query("auditing/reviewed_runs")
    results = con.execute(f"SELECT DISTINCT run_id, check_name FROM ({reviewed})").fetchall()
    if not results:
        return "FROM dq_verdicts"
    rows = stored_rows(con, results, "SELECT key FROM dq_verdicts WHERE cleared_rows IS NULL")
    return sqlfiles.query("auditing/tied_verdicts", rows=rows, reviewed=reviewed)


def tie(con: duckdb.DuckDBPyConnection) -> None:
    """Store what `tied` finds, before the failing rows can be pruned."""
    con.execute(
        "UPDATE dq_verdicts AS v SET cleared_rows = t.cleared_rows, confirmed_rows = t.confirmed_rows "
        f"FROM ({tied(con)}) AS t WHERE (v.check_name, v.key) = (t.check_name, t.key) "
        "AND v.cleared_rows IS NULL AND t.cleared_rows IS NOT NULL"
    )


def untied_apply(con: duckdb.DuckDBPyConnection, check: str, source: str) -> bool:
    """Whether a check's verdicts that have no rows yet can be about this source."""
    runs = con.execute(
        "SELECT max(run_id) FROM dq_results JOIN dq_runs USING (run_id) "
        "WHERE check_name = ? AND cleared > 0 GROUP BY query, vars ORDER BY 1 DESC",
        [check],
    ).fetchall()
    return not runs or any(_stored_source(con, run, check) == source for (run,) in runs)


def _stored_source(con: duckdb.DuckDBPyConnection, run: int, check: str) -> str:
    """A run from before sources were recorded still has its query and variables."""
    ((source, query, values),) = con.execute(
        "SELECT source_id, query, vars FROM dq_results JOIN dq_runs USING (run_id) "
        "WHERE run_id = ? AND check_name = ? LIMIT 1",
        [run, check],
    ).fetchall()
    with suppress(DqError):
        source = source or source_id(top(con, read_select(con, query, values, "The query")))
    return source or ""
