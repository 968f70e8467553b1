"""Run a checks file on a batch, in place of the table.

A temporary view takes the table's name, so a check sees the batch alone, through any views and models. The
rules that compare rows with each other see the table's rows too, but only the batch's can fail.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import duckdb
from duckdb import DuckDBPyConnection

from dq_plugin.auditing import privacy
from dq_plugin.auditing.checks import Check
from dq_plugin.auditing.lineage import read_source, top
from dq_plugin.auditing.shares import examined
from dq_plugin.auditing.variables import Select, read_select, with_exact_variables
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.fetching import column_types, temporary, value
from dq_plugin.db.quoting import identifier
from dq_plugin.db.statements import column_references
from dq_plugin.db.types import is_number
from dq_plugin.db.wording import counted
from dq_plugin.ingesting import scopes
from dq_plugin.ingesting.faults import NUMBER, Faults
from dq_plugin.ingesting.originals import COPY, find_copies, repeats_itself
from dq_plugin.ingesting.plans import Plan
from dq_plugin.ingesting.scopes import VIEW
from dq_plugin.ingesting.targets import same_values
from dq_plugin.ingesting.terms import Terms

_RETURNED, _FAILING = "_dq_batch_returned", "_dq_batch_failing"
_BLANK_TYPES = ("VARCHAR", "DOUBLE", "TIMESTAMP")
"""A column that has had no value is text only for now. A check may take it for any of these."""


@dataclass(frozen=True)
class _Job:
    check: Check
    select: Select
    source: Select | None
    peers: list[str] | None  # See `scopes.peer_columns`.


@dataclass
class Checker:
    """The checks that are about a table, and what they found in a batch.

    Attributes:
        rows: A query for the batch's rows that are still to enter, with their numbers and all the columns.
        history: A query for the table's rows that will stay, if it has any.
        fewest: A share is of at least so many rows.
        failed, broken: A reason for each batch check that failed, and each check that could not run.
    """

    con: DuckDBPyConnection
    plan: Plan
    terms: Terms
    rows: str
    history: str | None
    faults: Faults
    fewest: int = 0
    failed: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _waiting: list[_Job] = field(default_factory=list)

    def check_alone(self) -> None:
        """Run the checks that need only the batch, and put the others by."""
        if self.terms.is_literal:
            self._check_texts()
        for check in self.terms.file.checks:
            self._attempt(check, None, partial(self._start, check))

    def check_with_table(self) -> None:
        """Run the others. By now, no row of the batch shares its key with one that stays in the table."""
        key = {name.lower() for name in self.plan.key}
        if not key:
            self._check_copies()
        for job in self._waiting:
            is_alone = key and key <= {name.lower() for name in job.peers or ()}
            self._attempt(job.check, None if is_alone else job.peers, partial(self._run, job))

    def _check_copies(self) -> None:
        """With no key, nothing else stops a file that was sent again with a few changes."""
        if not self.history or not (copies := find_copies(self.con, self.plan, self.rows, self.history)):
            return
        if self.terms.takes_copies or repeats_itself(self.con, self.plan):
            self.warnings.append("many of its rows equal rows that the table had")
        else:
            self.faults.add(COPY, copies)

    def _check_texts(self) -> None:
        """SQLite lets a column of numbers hold "n/a". A file's reader would make that NULL."""
        for name in self.plan.columns:
            column, sql_type = self.plan.arrival.columns[name], self.plan.types[name]
            if column.type == "VARCHAR" != sql_type:
                # SQLite has no dates but text, so those may be in any form.
                read = (
                    f"try_cast(_dq_b.{column.cell} AS {sql_type})"
                    if is_number(sql_type)
                    else f"_dq_a.{identifier(name)}"
                )
                unfit = f"_dq_b.number = {NUMBER} AND _dq_b.{column.cell} IS NOT NULL AND {read} IS NULL"
                rows = f"FROM ({self.rows}) AS _dq_a SEMI JOIN _dq_cells AS _dq_b ON {unfit}"
                self.faults.add(f'"{name}" is text in the source', rows, [name])

    def _attempt(self, check: Check, peers: list[str] | None, work: Callable[[], None]) -> None:
        problems = []
        for blank_type in _BLANK_TYPES if self.plan.untyped else _BLANK_TYPES[:1]:
            try:
                with self._standing_in(peers, blank_type):
                    work()
                return
            except (duckdb.InterruptException, SettingError):
                raise
            except (duckdb.Error, DataError) as error:
                problems.append(
                    privacy.message(error, f"{check.query} {check.source or ''}", self.terms.values)
                )
        self.broken.append(f"Check {check.name} could not run: {problems[0]}")

    def _start(self, check: Check) -> None:
        con, target, values, whose = self.con, self.plan.target, self.terms.values, f'of check "{check.name}"'
        select = scopes.redirected(con, read_select(con, check.query, values, f"The query {whose}"), target)
        select, source = with_exact_variables(con, select), None
        judged = scopes.judged_rows(con, select, target)
        if "table" in judged:
            self.warnings.append(f"check {check.name} was left out: its view names the table with a schema")
        if judged != {"batch"}:
            return
        if check.source and check.max_share is not None:
            source = scopes.redirected(
                con, read_source(con, check.source, values, f"The source {whose}"), target
            )
        job = _Job(check, select, source, scopes.peer_columns(con, select, target))
        if job.peers is None:
            self._run(job)
        else:
            self._waiting.append(job)

    def _run(self, job: _Job) -> None:
        con, check = self.con, job.check
        create = f"CREATE OR REPLACE TEMP TABLE {_RETURNED} AS FROM ({job.select.text})"
        ((failures,),) = con.execute(create, job.select.values).fetchall()
        own = self._find_rows(job) if failures else None
        # A check that returns only keys cannot tell the rows of one key apart.
        or_twin = ", or has the key of a row that does" * (own is not None and own > failures)
        if not (failures := failures if own is None else own):
            return
        total = None
        if check.max_share is not None and own and job.peers is not None:
            total = self._size()
        elif check.max_share is not None:
            total = max(min(examined(top(con, job.select), job.source)), self.fewest)
        # max_failures is an allowance for the whole table. Granted to each batch, it would soon be spent.
        if not (own and total is None) and replace(check, out_of=None).tolerates(failures, total):
            return
        if own and check.out_of and total is None and check.is_usual(own, self._size()):
            if check.severity != "warn":
                self.warnings.append(f"check {check.name} found {counted(own, 'row')}, which is usual")
        elif check.severity == "warn":
            self.warnings.append(f"check {check.name} found {counted(failures, 'row')}")
        elif own:
            read = {path[-1].lower() for path in column_references(job.select.tree)}
            columns = [name for name in self.plan.types if name.lower() in read]
            self.faults.add(f"fails check {check.name}{or_twin}", f"FROM {_FAILING}", columns)
        else:
            self.failed.append(f"It fails check {check.name}")

    def _size(self) -> int:
        return max(int(value(self.con, f"SELECT count(*) FROM ({self.rows})")), self.fewest)

    def _find_rows(self, job: _Job) -> int | None:
        """Keep and count the batch's rows that a check returned. None if it returned anything but rows."""
        con, plan = self.con, self.plan
        returned = {name.lower(): each for name, each in column_types(con, _RETURNED).items()}
        intact = {x.lower() for x, each in column_types(con, VIEW).items() if returned.get(x.lower()) == each}
        for names in (list(plan.types), plan.key, job.check.key):
            if names and all(name.lower() in intact for name in names):
                same = _same(names)
                own = f"FROM ({self.rows}) AS _dq_a SEMI JOIN {_RETURNED} AS _dq_b ON {same}"
                count = value(con, f"CREATE OR REPLACE TEMP TABLE {_FAILING} AS {own}")
                strangers = (
                    f"FROM {_RETURNED} AS _dq_a ANTI JOIN {_FAILING if job.peers is None else VIEW} AS _dq_b"
                )
                if not value(con, f"SELECT count(*) {strangers} ON {same}"):
                    return int(count)
        return None

    @contextmanager
    def _standing_in(self, peers: list[str] | None, blank_type: str) -> Iterator[None]:
        blank = {x: f"try_cast({identifier(x)} AS {blank_type}) AS " for x in self.plan.untyped}
        cells = ", ".join(blank.get(x, "") + identifier(x) for x in self.plan.types)
        rows, kind = f"SELECT {cells} FROM ({self.rows})", "VIEW"
        if peers is not None and self.history:
            rows += f" UNION ALL SELECT {cells} FROM ({self.history}) AS _dq_a"
            if peers:
                # A rule reads its table several times.
                kind = "TABLE"
                rows += f" SEMI JOIN ({self.rows}) AS _dq_b ON {same_values(self.con, self.rows, peers)}"
        with ExitStack() as stack:
            stack.enter_context(temporary(self.con, VIEW, f"AS {rows}", kind))
            for name in scopes.names_of(self.plan.target)[1:]:
                stack.enter_context(temporary(self.con, identifier(name), f"AS FROM {VIEW}", "VIEW"))
            yield


def _same(names: Sequence[str]) -> str:
    return " AND ".join(f"_dq_a.{x} IS NOT DISTINCT FROM _dq_b.{x}" for x in map(identifier, names))
