"""How far the review of each check's failing rows has come, as plain rows. `review_cards` draws them."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from dq_plugin.auditing import verdicts
from dq_plugin.catalog import objects
from dq_plugin.db.fetching import row
from dq_plugin.db.quoting import literal, literals
from dq_plugin.db.sqlfiles import query
from dq_plugin.profiling import main_amount
from dq_plugin.scanning.registry import stored_scans

DAYS = 30
"""So many days with an audit or a review are drawn."""


class Tally(NamedTuple):
    """Rows by their state at the end of a day in UTC. The day is None before any review."""

    day: date | None
    open: int
    confirmed: int
    cleared: int


class Money(NamedTuple):
    """The sum of a column over `n` open rows, and how many more hold a placeholder."""

    column: str
    total: float
    n: int
    placeholders: int = 0


class ReviewQueries:
    """A failing row is open until a verdict on that very row confirms or clears it."""

    def __init__(self, con: DuckDBPyConnection, checks: Sequence[str]) -> None:
        self._con = con
        self._create("_dq_standing", query("reporting/standing", checks=literals(checks), days=DAYS))
        reviewed = con.execute(
            "SELECT DISTINCT run_id, check_name FROM _dq_standing SEMI JOIN dq_verdicts USING (check_name)"
        ).fetchall()
        rows = (
            verdicts.stored_rows(con, reviewed, "SELECT key FROM dq_verdicts")
            or "SELECT *, rowid AS place FROM dq_failures LIMIT 0"
        )
        self._create("_dq_decided", query("reporting/decided", rows=rows, verdicts=verdicts.tied(con)))

    def tallies(self) -> dict[str, list[Tally]]:
        """Each check's, from its first day to the last day of all."""
        found = self._con.execute(query("reporting/check_tallies")).fetchall()
        return {check: [Tally(**each) for each in days] for check, days in found}

    def money(self, check: str) -> Money | None:
        """The sum of the main amount among the columns that the check's latest rows have."""
        rows = query("reporting/open_failures", check=literal(check))
        names = self._con.execute(f"SELECT json_keys(record) FROM ({rows}) LIMIT 1").fetchall()
        if not names or not (column := main_amount(self._con, names[0][0])):
            return None
        pointer = literal("/" + column.replace("~", "~0").replace("/", "~1"))
        cells = f"SELECT try_cast(record ->> {pointer} AS DOUBLE) AS x FROM ({rows})"
        # A check's rows are too few and too extreme to show what is a placeholder. A scan has seen them all.
        flagged = [
            f"SELECT try_cast(value AS DOUBLE) FROM {scan.public('findings')} "
            f"WHERE dq_flag AND kind = 'placeholder' AND column_name = {literal(column)}"
            for scan in stored_scans(self._con)
            if f"{scan.name}_findings".lower() in objects.own_relations(self._con)
        ]
        is_money = f"(x IN ({' UNION '.join(flagged)})) IS NOT true" if flagged else "true"
        total, n, others = row(
            self._con,
            "SELECT sum(x) FILTER (is_money), count(*) FILTER (is_money), count(*) FILTER (NOT is_money) "
            f"FROM (SELECT x, {is_money} AS is_money FROM ({cells}) WHERE isfinite(x))",
        )
        return Money(column, total, n, others) if n else None

    def _create(self, name: str, select: str) -> None:
        self._con.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS {select}")
