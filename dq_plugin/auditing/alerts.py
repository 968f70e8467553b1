"""Tell people when something turns bad or recovers.

`dq_alerts` is both the memory and the outbox. It has a row for each change and destination, written with the
results. A row is marked only once it was sent, so a kill may repeat a message, but loses none.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from dq_plugin.auditing import privacy
from dq_plugin.auditing.alerts_delivery import Destination
from dq_plugin.auditing.results import Delivery
from dq_plugin.catalog import objects
from dq_plugin.db import sqlfiles
from dq_plugin.db.connections import current_file, is_read_only
from dq_plugin.db.errors import DqError, SettingError
from dq_plugin.db.wording import counted, listed, printable

_COMMENT = "A row per change that a destination was told of, or is still to be."
_STATUSES = {"error": "failure", "fail": "failure", "warn": "warning", "pass": "success"}
"""From worst to best, each with Apprise's kind of message."""
_MOST_LINES = 20
"""The worst changes come first. Chat services cut a message at a few thousand characters."""


@dataclass(frozen=True)
class Outcome:
    """The state of a check, or of a table's batches. No field may hold a value from the data.

    Attributes:
        mends_errors: False for a pass that says nothing of what could not run or be read.
        causes: What is wrong in words, each under a key. A cause is news until its key has been told.
    """

    subject: str
    status: str
    detail: str = ""
    columns: tuple[str, ...] = ()
    mends_errors: bool = True
    causes: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        label = "RECOVERED" if self.status == "pass" else self.status.upper()
        columns = f"column{'s' * (len(self.columns) > 1)} {listed(self.columns)}" if self.columns else ""
        news = f"new: {listed(dict.fromkeys(self.causes.values()))}" if self.causes else ""
        details = "; ".join(filter(None, [news, columns, self.detail]))
        return printable(f"{label} {self.subject}{': ' * bool(details)}{details}")


@dataclass(frozen=True)
class Alerts:
    """The destinations of one checks file. `file` is None for a dict."""

    destinations: Sequence[Destination] = ()
    file: Path | None = None
    variables: Mapping[str, str] = field(default_factory=dict)

    def given(self, values: Mapping[str, Any]) -> "Alerts":
        """The alerts of a run with these variables."""
        for each in self.destinations:
            for name in (x for x in each.per if x not in values):
                raise SettingError(f'Alert "{each.name}" is per ${name}. Give it a value: --var {name}=VALUE')
        return replace(self, variables=privacy.shown_variables(values))

    def queue(self, con: DuckDBPyConnection, outcomes: Sequence[Outcome]) -> None:
        """Note the outcomes that are news. Call it in the transaction that stores them."""
        if not self.destinations:
            return
        table = objects.Definition(
            "TABLE", "dq_alerts", sqlfiles.query("auditing/tables/dq_alerts"), _COMMENT
        )
        objects.create(con, [table])
        for destination in self.destinations:
            whose = self._whose(con, destination)
            latest = con.execute(sqlfiles.query("auditing/latest_alerts"), whose).fetchall()
            told = {subject: (status, columns) for subject, status, columns in latest}
            for outcome in outcomes:
                if outcome.status == "warn" and not destination.warnings:
                    detail = f"now only a warning; {outcome.detail}"
                    outcome = replace(outcome, status="pass", detail=detail, causes={})
                status, columns = told.get(outcome.subject, ("pass", []))
                news = {key: outcome.causes[key] for key in outcome.causes if key not in columns}
                named = [] if outcome.status == "pass" else sorted({*columns, *outcome.columns, *news})
                if (outcome.status, named) != (status, columns) and (
                    outcome.mends_errors or status != "error"
                ):
                    told[outcome.subject] = outcome.status, named
                    change = [outcome.subject, outcome.status, named, str(replace(outcome, causes=news))]
                    con.execute(sqlfiles.query("auditing/queue_alert"), whose + change)

    def send(self, con: DuckDBPyConnection) -> list[Delivery]:
        """Give each destination one message with all that it has not had. Call it after the commit.

        A destination that could not be used is reported even on a night with nothing to say.
        """
        if is_read_only(con):
            problem = "The database is open read-only, so no change can be remembered."
            return [Delivery(each.name, problem=problem) for each in self.destinations]
        deliveries = [self._deliver(con, each) for each in self.destinations]
        return [each for each in deliveries if each.changes or each.problem]

    def _deliver(self, con: DuckDBPyConnection, destination: Destination) -> Delivery:
        has_table, whose = "dq_alerts" in objects.own_relations(con), self._whose(con, destination)
        waiting = (
            con.execute(sqlfiles.query("auditing/waiting_alerts"), whose).fetchall() if has_table else []
        )
        problem = None
        try:
            if waiting:
                destination.send(*self._message(con, destination, waiting))
            else:
                destination.verify()
        except Exception as error:  # The results are still wanted. A library's own words may quote the URL.
            problem = str(error) if isinstance(error, DqError) else f"Apprise raised {type(error).__name__}."
        if waiting:
            con.execute(
                sqlfiles.query("auditing/mark_alerts"),
                {"problem": problem, "ids": [each[0] for each in waiting]},
            )
        return Delivery(destination.name, len(waiting), problem)

    def _message(
        self, con: DuckDBPyConnection, destination: Destination, waiting: list[tuple[int, str, str]]
    ) -> tuple[str, str, str]:
        """The title, body and kind."""
        worst = min((status for _, status, _ in waiting), key=list(_STATUSES).index)
        recovered = sum(status == "pass" for _, status, _ in waiting)
        counts = [counted(len(waiting) - recovered, "problem")] * (worst != "pass")
        counts += [f"{recovered:,} recovered"] * bool(recovered)
        place = current_file(con)[0] + (f" ({self.file.name})" if self.file else "") + self._part(destination)
        lines = [line for *_, line in waiting[:_MOST_LINES]]
        if more := len(waiting) - len(lines):
            lines.append(f"The table dq_alerts has {more:,} more.")
        return printable(f"dq: {' and '.join(counts)} in {place}"), "\n".join(lines), _STATUSES[worst]

    def _whose(self, con: DuckDBPyConnection, destination: Destination) -> list[str]:
        """The key of a memory in `dq_alerts`."""
        return [self._scope(con) + self._part(destination), destination.name]

    def _part(self, destination: Destination) -> str:
        return "".join(f", {name} {self.variables[name]}" for name in destination.per)

    def _scope(self, con: DuckDBPyConnection) -> str:
        """What tells this checks file from others on the database, wherever the command is run from."""
        if self.file is None:
            return ""
        file, folder = self.file.resolve(), Path(current_file(con)[1] or "").resolve().parent
        # A project's folder can then be moved.
        return (file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix()
