"""Let in a held batch, or the quarantined rows of a loaded one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from duckdb import DuckDBPyConnection

from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import column_types, row
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.transactions import transaction
from dq_plugin.db.wording import listed
from dq_plugin.ingesting import arrivals, ledger, writing
from dq_plugin.ingesting.arrivals import BOOKKEEPING
from dq_plugin.ingesting.faults import is_of_rows
from dq_plugin.ingesting.habits import Habits
from dq_plugin.ingesting.ledger import Batch, Details
from dq_plugin.ingesting.objections import advice, judge, objections, outcome
from dq_plugin.ingesting.originals import are_corrections
from dq_plugin.ingesting.plans import make_plan
from dq_plugin.ingesting.reading import stated_habits
from dq_plugin.ingesting.sorting import KNOWN_KEY, Sorted, sort_rows
from dq_plugin.ingesting.targets import Target
from dq_plugin.ingesting.terms import Terms
from dq_plugin.loading import Options
from dq_plugin.loading.tables import reading_options
from dq_plugin.monitoring.watching.feeds import Verdict

_READING = ("decimal", "date_format", "null")
_FEW = 0.1
"""A feed that sends all its rows each night may shrink, but not to this share of them."""


@with_default_settings
def release(
    con: DuckDBPyConnection,
    batch_id: int,
    *,
    add_columns: bool = False,
    update: bool = False,
    types: Mapping[str, str] | None = None,
    checks: str | Path | Mapping[str, Any] | Literal[False] | None = None,
    vars: Mapping[str, Any] | None = None,
    decimal: str | None = None,
    date_format: str | Sequence[str] | None = None,
    null: str | Sequence[str] | None = None,
) -> Batch:
    """Load a held batch, or retry a loaded batch's quarantined rows, including any edits made to them.

    Whatever held the batch is overruled. A row that does not fit the types, repeats a key or fails a row
    check still goes to quarantine. The result counts all the batch's rows.

    Args:
        add_columns: Add the batch's new columns to the table.
        update, types: As for `ingest`. They add to the batch's original options.
        checks, vars: The default is the batch's original options. With `checks=False`, no check runs, and
            rows are loaded even if the table has equal ones.
        decimal, date_format, null: As for `load`. The default is the batch's own.
    """
    said = reading_options(decimal=decimal, date_format=date_format, null=null)
    with writing.taking_turns(con):
        batch, details = ledger.read(con, batch_id)
        stored = details.terms
        terms = Terms.restored(
            stored,
            options=said,
            update=update or stored["update"],
            types=types or {},
            checks=stored["checks"] if checks is None else checks or None,
            vars={**(stored["vars"] if checks is None else {}), **(vars or {})},
            takes_copies=checks is False or bool(details.mark),
        )
        rows = _sort_again(con, batch, details, terms, add_columns)
        _refuse(rows, batch)
        verdict = judge(con, rows) if batch.status == "held" else None
        overruled = [f"released despite this: {each}" for each in batch.reasons if not is_of_rows(each)]
        batch = _let_in(con, rows, batch, details, verdict, overruled)
        return replace(batch, notes=[*batch.notes, *map(str, terms.alerts.send(con))])


def update_after_all(con: DuckDBPyConnection, table: str, terms: Terms, condition: str) -> list[Batch]:
    """Under --update, apply the rows that some batches kept out for want of it. Nothing else is overruled."""
    kept_out = f"len(list_filter(reasons, lambda x: ends_with(x, {literal(KNOWN_KEY)}))) > 0"
    found, updated = ledger.find(con, table, f"{condition} AND {kept_out}") if terms.update else [], []
    for batch, details in (ledger.read(con, each) for each in reversed(found)):
        last = ledger.latest(con, table, "status = 'loaded'") or details
        key = tuple(details.terms["key"])
        if set(map(str.lower, key)) == set(map(str.lower, terms.key or last.terms["key"])):
            updated += _update(con, batch, details, replace(terms, key=key, options=Options()))
    return updated


def _update(con: DuckDBPyConnection, batch: Batch, details: Details, terms: Terms) -> list[Batch]:
    target = Target.named(con, batch.table_name)
    if not target.has(con, _kept_in(target, batch)):
        return []
    writing.clear(con)
    rows, is_held = _sort_again(con, batch, details, terms), batch.status == "held"
    verdict = judge(con, rows) if is_held else None
    if not is_held:
        _refuse(rows, batch)
    elif reasons := [reason for reason, *_ in objections(con, rows, verdict)]:
        batch = replace(batch, reasons=reasons + rows.faults.summary())
        with transaction(con):
            ledger.write(con, batch, replace(details, terms=details.terms | {"update": True}))
        return [replace(batch, notes=list(advice(rows, batch)))]
    batch = _let_in(con, rows, batch, details, verdict)
    return [replace(batch, notes=["It had come without --update, which is now applied to it.", *batch.notes])]


def _sort_again(
    con: DuckDBPyConnection, batch: Batch, details: Details, terms: Terms, add_columns: bool = False
) -> Sorted:
    """Sort the rows that a batch has kept. The options and types of `terms` add to the batch's own."""
    target, is_held = Target.named(con, batch.table_name), batch.status == "held"
    kept, names = _kept_rows(con, target, batch, details)
    first, said = reading_options(**details.terms["options"]), terms.options
    options = replace(
        first,
        text=tuple(x for x in first.text if x in names),
        **{x: getattr(said, x) for x in _READING if getattr(said, x)},
    )
    types = {**(details.terms["types"] if is_held else {}), **terms.types}
    terms = replace(terms, options=options, types=types)
    arrival = arrivals.from_kept(con, kept, names, options, details.arrival)
    whole = [] if is_held else details.habits
    own = {(name, kind) for name, kind, _ in whole if kind == "unit"}
    earlier = [x for x in ledger.habits(con, target.name) if x[:2] not in own or x in whole]
    habits = Habits(
        earlier, stated_habits(first), stated_habits(said), "cells" if is_held else "earlier", whole
    )
    is_late = bool(ledger.find(con, target.name, f"rows > 0 AND batch_id >= {batch.batch_id}", most=1))
    plan = make_plan(con, target, arrival, terms, habits, add_columns=add_columns, is_late=is_late)
    return sort_rows(con, plan, terms, habits, batch.batch_id, fewest=0 if is_held else batch.received)


def _let_in(
    con: DuckDBPyConnection,
    rows: Sorted,
    batch: Batch,
    details: Details,
    verdict: Verdict | None,
    overruled: Sequence[str] = (),
) -> Batch:
    target, is_held = rows.plan.target, batch.status == "held"
    if verdict and not _is_example(con, rows, batch, verdict):
        verdict = None
    # The user may have deleted rows, or split one in two.
    gone = batch.held + batch.quarantined - rows.received
    warnings = [*(() if is_held else batch.warnings), *rows.checker.warnings, *overruled]
    batch = replace(
        batch,
        discarded=batch.discarded + max(gone, 0),
        received=batch.received - min(gone, 0),
        warnings=list(dict.fromkeys(warnings)),
    )
    with transaction(con):
        batch = writing.load(con, rows, batch, rows.details(details) if is_held else details, verdict)
        if is_held:
            writing.drop_held(con, target, batch.batch_id)
            if not ledger.find(con, target.name, f"status = 'held' AND batch_id > {batch.batch_id}"):
                rows.terms.alerts.queue(con, [replace(outcome(con, batch, []), mends_errors=False)])
    return replace(batch, notes=list(advice(rows, batch)))


def _is_example(con: DuckDBPyConnection, rows: Sorted, batch: Batch, verdict: Verdict) -> bool:
    """Whether later batches may resemble a held one. A remnant, or a few corrections, is no night."""
    if batch.held - rows.fit > rows.terms.max_share * batch.held:
        return False
    usual = next((x.expected for x in verdict.changes if x.metric == "rows" and x.expected), 0)
    return not (rows.fit < _FEW * usual and are_corrections(con, rows.plan))


def _kept_in(target: Target, batch: Batch) -> str:
    return target.held(batch.batch_id) if batch.status == "held" else target.quarantine


def _kept_rows(
    con: DuckDBPyConnection, target: Target, batch: Batch, details: Details
) -> tuple[str, list[str]]:
    """SQL that follows FROM for the rows to try, and the names of their columns."""
    name = _kept_in(target, batch)
    if batch.status != "held" and not batch.quarantined:
        raise DataError(f"Batch {batch.batch_id} is {batch.status}, and has no rows to release.")
    if not target.has(con, name):
        raise DataError(
            f'The table "{name}" with the rows of batch {batch.batch_id} was dropped or replaced.'
        )
    names = [x for x in column_types(con, target.beside(name)) if x not in BOOKKEEPING]
    if batch.status == "held":
        return identifier(name), names
    # The quarantine has every batch's columns.
    rows = f"{identifier(name)} WHERE dq_batch = {batch.batch_id}"
    counts = row(con, f"SELECT {', '.join(f'count({identifier(x)})' for x in names)} FROM {rows}")
    own = {x.lower() for x in details.columns} & {x.lower() for x in target.types}
    return rows, [x for x, count in zip(names, counts, strict=True) if count or x.lower() in own]


def _refuse(rows: Sorted, batch: Batch) -> None:
    """Raise what no release can overrule."""
    plan, table = rows.plan, identifier(_kept_in(rows.plan.target, batch))
    if plan.extra:
        raise DataError(
            f"The table has no column {listed(map(identifier, plan.extra))}.\n"
            f"If it was renamed, give it its old name in {table} with ALTER TABLE. "
            "If it is new, drop it there, or release with --add-columns."
        )
    if lacking := [x for x in plan.key if x not in plan.columns]:
        raise DataError(f"The batch lacks its key, {listed(map(identifier, lacking))}. Add it to {table}.")
    if rows.checker.broken:
        raise DataError(f"{rows.checker.broken[0]}\nFix it, or release the batch with --no-checks.")
