"""Each check's latest result, and its history."""

import json
from dataclasses import dataclass
from datetime import datetime

from duckdb import DuckDBPyConnection

from dq_plugin.catalog import objects
from dq_plugin.db.sqlfiles import query
from dq_plugin.reporting.charts import Table
from dq_plugin.reporting.privacy import Privacy

HISTORY = 30


@dataclass(frozen=True)
class Outcome:
    status: str
    started_at: datetime
    failures: int | None


@dataclass(frozen=True)
class CheckHistory:
    """`history` ends with the latest outcome."""

    name: str
    description: str | None
    cleared: int | None
    total: int | None
    message: str | None
    history: list[Outcome]
    records: Table | None

    @property
    def latest(self) -> Outcome:
        return self.history[-1]

    def height(self, outcome: Outcome) -> float:
        """An outcome's failures as a share of the most in the history. A broken check has the full height."""
        most = max(each.failures or 0 for each in self.history)
        return 1 if outcome.failures is None else outcome.failures / (most or 1)


def read_checks(con: DuckDBPyConnection, privacy: Privacy) -> list[CheckHistory]:
    """The checks that are still being run, the worst first."""
    if "dq_results" not in objects.own_relations(con):
        return []
    found = con.execute(query("reporting/checks", history=HISTORY)).fetchall()
    return [
        CheckHistory(
            name,
            description,
            cleared,
            total,
            message and privacy.message(message),
            [Outcome(**each) for each in history],
            _records(con, run, name, privacy.rows),
        )
        for run, name, description, cleared, total, message, history in found
    ]


def _records(con: DuckDBPyConnection, run: int, check: str, rows: int) -> Table | None:
    if not rows:
        return None
    found = con.execute(
        "SELECT record FROM dq_failures WHERE run_id = ? AND check_name = ? LIMIT ?", [run, check, rows]
    ).fetchall()
    # Numbers stay as they were written: a long DECIMAL would not survive a float.
    records = [json.loads(record, parse_float=str) for (record,) in found]
    return Table(list(records[0]), [list(each.values()) for each in records]) if records else None
