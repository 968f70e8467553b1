"""Offer files to a table. Each is a batch, which is loaded, held or found repeated in one transaction."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, overload

import duckdb
from duckdb import DuckDBPyConnection

from dq_plugin.auditing import privacy
from dq_plugin.auditing.alerts import Outcome
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.quoting import literal
from dq_plugin.db.transactions import transaction
from dq_plugin.ingesting import arrivals, ledger, writing
from dq_plugin.ingesting.arrivals import Arrival
from dq_plugin.ingesting.habits import Habits
from dq_plugin.ingesting.ledger import Batch, Details
from dq_plugin.ingesting.objections import advice, judge, objections, outcome
from dq_plugin.ingesting.plans import make_plan
from dq_plugin.ingesting.reading import stated_habits
from dq_plugin.ingesting.sorting import Sorted, sort_rows
from dq_plugin.ingesting.targets import Target
from dq_plugin.ingesting.terms import MAX_SHARE, Terms
from dq_plugin.ingesting.withdrawing import forget_dropped
from dq_plugin.loading import Options
from dq_plugin.loading.extracts import Extract, fetched, source_of
from dq_plugin.loading.sources import check_file
from dq_plugin.loading.tables import reading_options

Source = str | PathLike[str]


@overload
def ingest(con: DuckDBPyConnection, table: str, source: Source, **settings: Any) -> Batch: ...
@overload
def ingest(con: DuckDBPyConnection, table: str, source: Iterable[Source], **settings: Any) -> list[Batch]: ...
def ingest(
    con: DuckDBPyConnection,
    table: str,
    source: Source | Iterable[Source],
    *,
    key: str | Sequence[str] = (),
    checks: str | Path | Mapping[str, Any] | None = None,
    vars: Mapping[str, Any] | None = None,
    update: bool = False,
    types: Mapping[str, str] | None = None,
    max_share: float = MAX_SHARE,
    **reading: Any,
) -> Batch | list[Batch]:
    """Append a file to a table, or hold it back if it looks wrong. The first file makes the table.

    Rows that do not fit the table's types, repeat a key or fail a row check go to `TABLE_quarantine`. The
    result has `batch_id`, `status`, `rows`, `quarantined` and `reasons`, and is false if the batch was held.

    Args:
        source: A file or a database's URL, as for `load`. A list of them gives a list of batches.
        key: The column or columns that identify a row. The default is the last batch's, or the primary key.
        checks, vars: As for `audit`. The checks judge the batch, and the file's alerts tell of it.
        update: Let a row replace the one with its key.
        types: A type for some columns, such as `{"amount": "DECIMAL(12,2)"}`. An existing column is changed
            to it, unless that would change a value.
        max_share: The share of failing rows above which the whole batch is held.
        reading: The settings of `load`, such as `encoding`, `date_format`, `query` and `watermark`.
    """
    sources = [source] if isinstance(source, str | PathLike) else source
    offer = Offer.of(table, sources, key, checks, vars, update, types, max_share, **reading)
    batches = list(offer.make(con))
    return batches if sources is source else batches[0]


@dataclass(frozen=True)
class Offer:
    """Files and the terms on which to take them, both checked before any batch is stored."""

    table: str
    sources: list[Path | Extract]
    terms: Terms

    @classmethod
    def of(
        cls,
        table: str,
        sources: Iterable[Source],
        key: str | Sequence[str] | None,
        checks: str | Path | Mapping[str, Any] | None,
        vars: Mapping[str, Any] | None,
        update: bool,
        types: Mapping[str, str] | None,
        max_share: float,
        **reading: Any,
    ) -> "Offer":
        """The arguments are those of `ingest`."""
        remote = {x: reading.pop(x, None) for x in ("source_table", "query", "watermark", "since")}
        options, key = reading_options(**reading), (key,) if isinstance(key, str) else tuple(key or ())
        found = [source_of(x if isinstance(x, str) else Path(x), table, options, **remote) for x in sources]
        if not found:
            raise SettingError("There is no file to ingest. Name one or more.")
        if len(found) > 1 and remote["watermark"]:
            raise SettingError("A table has one watermark, so --watermark takes one URL.")
        for each in found:
            if isinstance(each, Path):
                check_file(each)
        return cls(table, found, Terms(key, update, types or {}, max_share, checks, vars or {}, options))

    def make(self, con: DuckDBPyConnection) -> Iterator[Batch]:
        """Give each batch once it is stored. The last one's notes tell of the alerts."""
        alerts = self.terms.file.alerts
        for number, source in enumerate(self.sources, start=1):
            with writing.taking_turns(con):
                try:
                    batch = _offer(con, self.table, source, self.terms)
                except DataError:
                    name = Target.named(con, self.table).name
                    with transaction(con):
                        alerts.queue(
                            con, [Outcome(f"batches of {name}", "error", "a batch could not be read")]
                        )
                    alerts.send(con)
                    raise
                sent = alerts.send(con) if number == len(self.sources) else []
            yield replace(batch, notes=[*batch.notes, *map(str, sent)])


def _offer(con: DuckDBPyConnection, table: str, source: Path | Extract, terms: Terms) -> Batch:
    target = Target.named(con, table)
    with transaction(con):
        ledger.create(con)
        if not target.types:
            forget_dropped(con, target)
    arrival, details = _stage(con, target, source, terms.options)
    batch = Batch(ledger.next_id(con), target.name, str(source), "held", arrival.count(con))
    same = f"digest = {literal(details.digest)}"
    # A night with no rows is no copy of the last such night.
    for earlier in ledger.find(con, target.name, f"status = 'loaded' AND received > 0 AND {same}", most=1):
        again = f"The table has been emptied since. To load it again: dq withdraw DB {earlier} --force"
        batch = replace(batch, notes=[again] * target.is_empty(con))
        return _repeat(con, batch, details, f"It was loaded as batch {earlier}")

    habits = Habits(ledger.habits(con, target.name), stated_habits(terms.options))
    rows = sort_rows(con, make_plan(con, target, arrival, terms, habits), terms, habits, batch.batch_id)
    if rows.original and not (isinstance(source, Extract) and source.watermark and _mark(con, target)):
        return _repeat(con, batch, details, rows.original)
    details = rows.details(details)
    if isinstance(source, Extract) and source.watermark and not rows.received:
        # Nothing is new, so nothing is judged, and what the last batch had is still expected.
        details = replace(details, mark=None, columns=[*rows.plan.columns, *rows.plan.missing])
        with transaction(con):
            return writing.load(con, rows, batch, details, None)
    from_start = isinstance(source, Extract) and source.watermark and source.since is None
    if from_start and rows.plan.has_rows and not (rows.plan.key or _mark(con, target)):
        raise SettingError(f'"{target.name}" has rows, which would come again. Add --since or --key.')
    batch = _decide(con, rows, replace(batch, warnings=rows.checker.warnings), details)
    return replace(batch, notes=[*arrival.notes, *advice(rows, batch)])


def _decide(con: DuckDBPyConnection, rows: Sorted, batch: Batch, details: Details) -> Batch:
    """Load the batch, or else hold it."""
    alerts, verdict = rows.terms.file.alerts, judge(con, rows)
    found = list(objections(con, rows, verdict))
    if not found:
        try:
            with transaction(con):
                loaded = writing.load(con, rows, batch, details, verdict)
                alerts.queue(con, [outcome(loaded, found)])
            return loaded
        except duckdb.ConstraintException as error:
            found.append((f"The table refuses it: {privacy.message(error)}", "a constraint refuses it", []))
    # A job that offers a whole folder each night must pile up neither copies nor alerts.
    twins = ledger.find(con, batch.table_name, f"status = 'held' AND digest = {literal(details.digest)}")
    reasons = [reason for reason, *_ in found] + rows.faults.summary()
    batch = replace(batch, batch_id=min([*twins, batch.batch_id]), reasons=reasons)
    with transaction(con):
        batch = writing.hold(con, rows, batch, details)
        alerts.queue(con, [] if twins else [outcome(batch, found)])
    return batch


def _mark(con: DuckDBPyConnection, target: Target) -> str | None:
    """How far the table's source has been read. A held batch counts, as its rows are kept."""
    last = ledger.latest(con, target.name, "status <> 'withdrawn' AND mark IS NOT NULL")
    return last.mark if last else None


def _stage(
    con: DuckDBPyConnection, target: Target, source: Path | Extract, options: Options
) -> tuple[Arrival, Details]:
    if isinstance(source, Path):
        arrival = arrivals.from_file(con, source, options)
        return arrival, Details(arrival.digest(con))
    mark = _mark(con, target) if source.watermark else None
    with fetched(con, source, mark) as rows:
        arrival = arrivals.from_select(con, rows.select, options, rows.notes)
    # Past a mark every row is new, even if equal ones came before.
    return arrival, Details(arrival.digest(con, salt=mark), rows.mark)


def _repeat(con: DuckDBPyConnection, batch: Batch, details: Details, reason: str) -> Batch:
    with transaction(con):
        return ledger.write(con, batch.without_rows("repeated", reason), details)
