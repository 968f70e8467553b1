"""Offer files to a table. Each is a batch, which is loaded, held or found repeated in one transaction."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, overload

import duckdb
from duckdb import DuckDBPyConnection

from dq_plugin.auditing import privacy
from dq_plugin.auditing.alerts import Outcome
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.quoting import literal
from dq_plugin.db.transactions import transaction
from dq_plugin.ingesting import arrivals, ledger, writing
from dq_plugin.ingesting.arrivals import Arrival
from dq_plugin.ingesting.extracting import Extraction, marked, with_usual_watermark
from dq_plugin.ingesting.habits import Habits
from dq_plugin.ingesting.ledger import Batch, Details
from dq_plugin.ingesting.objections import (
    Objection,
    advice,
    cut_off,
    ends_line,
    judge,
    objections,
    outcome,
    undoing,
)
from dq_plugin.ingesting.originals import changes_table, may_be_news
from dq_plugin.ingesting.plans import make_plan
from dq_plugin.ingesting.reading import stated_habits
from dq_plugin.ingesting.releasing import update_after_all
from dq_plugin.ingesting.sorting import Sorted, sort_rows
from dq_plugin.ingesting.targets import Target
from dq_plugin.ingesting.terms import MAX_SHARE, Terms
from dq_plugin.ingesting.withdrawing import forget_dropped
from dq_plugin.loading.extracts import Extract, source_of
from dq_plugin.loading.sources import check_file
from dq_plugin.loading.tables import reading_options

Source = str | PathLike[str]


@overload
def ingest(con: DuckDBPyConnection, table: str, source: Source, **settings: Any) -> Batch: ...
@overload
def ingest(con: DuckDBPyConnection, table: str, source: Iterable[Source], **settings: Any) -> list[Batch]: ...
@with_default_settings
def ingest(
    con: DuckDBPyConnection,
    table: str,
    source: Source | Iterable[Source],
    *,
    key: str | Sequence[str] = (),
    checks: str | Path | Mapping[str, Any] | Literal[False] | None = None,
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
        checks, vars: As for `audit`. The checks run on the batch alone, and the file's alerts are sent.
            The default is the checks that the table was last given, and False runs none this time.
        update: Let a new row replace the existing row with the same key.
        types: A type for some columns, such as `{"amount": "DECIMAL(12,2)"}`. An existing column is changed
            to it, unless that would change a value.
        max_share: The share of failing rows above which the whole batch is held.
        reading: The settings of `load`, such as `encoding`, `date_format`, `query` and `watermark`. A
            source's last watermark is its default.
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
    skips_checks: bool = False

    @classmethod
    def of(
        cls,
        table: str,
        sources: Iterable[Source],
        key: str | Sequence[str] | None,
        checks: str | Path | Mapping[str, Any] | Literal[False] | None,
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
            raise SettingError("--watermark takes one URL. Ingest each source with a command of its own.")
        for each in found:
            if isinstance(each, Path):
                check_file(each)
        terms = Terms(
            key, update, types or {}, max_share, None if checks is False else checks, vars or {}, options
        )
        return cls(table, found, terms, skips_checks=checks is False)

    def make(self, con: DuckDBPyConnection) -> Iterator[Batch]:
        """Give each batch once it is stored. The last one's notes tell of the alerts."""
        for number, source in enumerate(self.sources, start=1):
            with writing.taking_turns(con):
                target = Target.named(con, self.table)
                terms, usual_checks = self._with_usual_checks(con, target)
                alerts, name = terms.alerts, target.name
                try:
                    batch = _offer(con, target, source, terms, usual_checks)
                except DataError:
                    with transaction(con):
                        alerts.queue(
                            con, [Outcome(f"batches of {name}", "error", "a batch could not be read")]
                        )
                    alerts.send(con)
                    raise
                sent = alerts.send(con) if number == len(self.sources) else []
            yield replace(batch, notes=[*batch.notes, *map(str, sent)])

    def _with_usual_checks(self, con: DuckDBPyConnection, target: Target) -> tuple[Terms, Any]:
        """A night on which the checks were not named must not go unchecked."""
        if self.terms.checks is not None:
            return self.terms, self.terms.stored()["checks"]
        last = ledger.latest(con, target.name, "true") if target.types and ledger.exists(con) else None
        usual = last.usual_checks if last else None
        if usual is None or self.skips_checks:
            return self.terms, usual
        if isinstance(usual, str) and not Path(usual).is_file():
            raise SettingError(
                f'The checks of "{target.name}" were in {usual}, which is gone. Give --checks or --no-checks.'
            )
        return replace(self.terms, checks=usual), usual


def _offer(
    con: DuckDBPyConnection, target: Target, source: Path | Extract, terms: Terms, usual_checks: Any
) -> Batch:
    with transaction(con):
        ledger.create(con)
        if not target.types:
            forget_dropped(con, target)
    batch_id, updated = ledger.next_id(con), []
    if isinstance(source, Path):
        arrival = arrivals.from_file(con, source, terms.options)
        details = Details(arrival.digest(con), ends_line=ends_line(source))
    else:
        source = with_usual_watermark(con, target, source)
        terms = replace(terms, is_literal=True, takes_copies=bool(source.watermark))
        # These batches' rows lie behind the watermark, and do not come again.
        updated = update_after_all(con, target.name, terms, marked(source.origin))
        if updated:
            writing.clear(con)
            target = Target.named(con, target.name)
        extraction = Extraction(con, target, source)
        arrival, details = extraction.stage(terms, batch_id)
    details = replace(details, usual_checks=usual_checks)
    batch = Batch(batch_id, target.name, str(source), "held", arrival.count(con))
    if isinstance(source, Path) or not source.watermark:
        return _offer_whole(con, target, arrival, terms, batch, details)

    rows = _sort(con, target, arrival, terms, batch_id)
    if rows.received:
        if rows.plan.has_rows and not (rows.plan.key or extraction.mark or source.since is not None):
            raise SettingError(f'"{target.name}" has rows, which could come again. Add --since or --key.')
        batch = _decide(con, rows, batch, details)
    else:
        # Nothing is new, so nothing is judged, and what the last batch had is still expected.
        columns, mark = [*rows.plan.columns, *rows.plan.missing], None if extraction.goes_on else details.mark
        with transaction(con):
            batch = writing.load(
                con, rows, batch, replace(rows.details(details), mark=mark, columns=columns), None
            )
        batch = replace(batch, notes=arrival.notes)
    extraction.settle()
    return replace(batch, notes=[*batch.notes, *(line for x in updated for line in str(x).splitlines())])


def _offer_whole(
    con: DuckDBPyConnection, target: Target, arrival: Arrival, terms: Terms, batch: Batch, details: Details
) -> Batch:
    """A file, or all of a database's table or query. Either may have come before."""
    same, is_file = f"digest = {literal(details.digest)}", details.origin is None
    # A night with no rows is no copy of the last such night.
    (earlier,) = ledger.find(con, target.name, f"status = 'loaded' AND received > 0 AND {same}", most=1) or [
        0
    ]
    loaded = f"It was loaded as batch {earlier}"
    if earlier and (updated := update_after_all(con, target.name, terms, f"batch_id = {earlier}")):
        return updated[0]
    if earlier and not (terms.update and may_be_news(con, batch, details, earlier)):
        again = f"The table has been emptied since. To load it again: dq withdraw DB {earlier} --force"
        return _repeat(con, replace(batch, notes=[again] * target.is_empty(con)), details, loaded)

    # A held file that is still in its folder is as old as its first offer.
    waiting = f"status = 'held' AND {same} AND source = {literal(batch.source)}"
    first = min(ledger.find(con, target.name, waiting) if terms.update and is_file else (), default=0)
    rows = _sort(con, target, arrival, terms, first or batch.batch_id, is_late=bool(first))
    if rows.original or (earlier and not first and not changes_table(con, rows.plan)):
        return _repeat(con, batch, details, rows.original or loaded)
    doubts = [*cut_off(con, target, details), *[undoing(earlier)] * bool(earlier and is_file)]
    return _decide(con, rows, batch, details, doubts)


def _sort(
    con: DuckDBPyConnection,
    target: Target,
    arrival: Arrival,
    terms: Terms,
    batch_id: int,
    is_late: bool = False,
) -> Sorted:
    habits = Habits(ledger.habits(con, target.name), stated_habits(terms.options))
    return sort_rows(
        con, make_plan(con, target, arrival, terms, habits, is_late=is_late), terms, habits, batch_id
    )


def _decide(
    con: DuckDBPyConnection, rows: Sorted, batch: Batch, details: Details, found: Sequence[Objection] = ()
) -> Batch:
    batch = _store(con, rows, replace(batch, warnings=rows.checker.warnings), rows.details(details), found)
    return replace(batch, notes=[*rows.arrival.notes, *advice(rows, batch)])


def _store(
    con: DuckDBPyConnection, rows: Sorted, batch: Batch, details: Details, known: Sequence[Objection]
) -> Batch:
    """Load the batch, or else hold it."""
    alerts, verdict = rows.terms.alerts, judge(con, rows)
    found = [*known, *objections(con, rows, verdict)]
    if not found:
        try:
            with transaction(con):
                loaded = writing.load(con, rows, batch, details, verdict)
                alerts.queue(con, [outcome(con, loaded, found)])
            return loaded
        except duckdb.ConstraintException as error:
            found.append((f"The table refuses it: {privacy.message(error)}", "a constraint refuses it", []))
    # A job that offers a whole folder each night must pile up neither copies nor alerts.
    twins = ledger.find(con, batch.table_name, f"status = 'held' AND digest = {literal(details.digest)}")
    reasons = [reason for reason, *_ in found] + rows.faults.summary()
    batch = replace(batch, batch_id=min([*twins, batch.batch_id]), reasons=reasons)
    with transaction(con):
        batch = writing.hold(con, rows, batch, details)
        alerts.queue(con, [] if twins else [outcome(con, batch, found)])
    return batch


def _repeat(con: DuckDBPyConnection, batch: Batch, details: Details, reason: str) -> Batch:
    with transaction(con):
        return ledger.write(con, batch.without_rows("repeated", reason), details)
