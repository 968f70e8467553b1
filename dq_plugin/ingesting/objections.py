"""The reasons to hold a whole batch, and what to do about them."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from duckdb import DuckDBPyConnection

from dq_plugin.auditing.alerts import Outcome
from dq_plugin.db import sqlfiles
from dq_plugin.db.fetching import row, value
from dq_plugin.db.quoting import identifier, shown
from dq_plugin.db.wording import counted, listed
from dq_plugin.ingesting import ledger, missing
from dq_plugin.ingesting.faults import ROWS
from dq_plugin.ingesting.habits import FLAGS
from dq_plugin.ingesting.ledger import Batch, Details
from dq_plugin.ingesting.originals import COPY
from dq_plugin.ingesting.plans import Plan
from dq_plugin.ingesting.sorting import KNOWN_KEY, Sorted
from dq_plugin.ingesting.targets import Target, quoted
from dq_plugin.monitoring.watching.feeds import Feed, Verdict

_LOOKED_AT = 5_000
"""So many of the table's last rows show what is usual in it, at a cost that does not grow."""

Objection = tuple[str, str, list[str]]
"""A reason, the same in words that are safe to send, and the table's columns that it is about."""


def judge(con: DuckDBPyConnection, rows: Sorted) -> Verdict | None:
    """Compare the rows that may enter with the table's earlier batches."""
    plan = rows.plan
    if not plan.columns:
        return None
    known = [x for x in plan.columns if plan.types[x] == plan.target.types.get(x)]
    earlier = f"(SELECT {quoted(known)} FROM {_last_rows(con, plan.target)})" if known else None
    return Feed(con, plan.target.name).judge(f"(SELECT {quoted(plan.columns)} FROM {ROWS})", earlier)


def objections(con: DuckDBPyConnection, rows: Sorted, verdict: Verdict | None) -> Iterator[Objection]:
    plan, bad = rows.plan, rows.received - rows.fit
    if plan.extra:
        # A file that has lost its header has values for names.
        count = counted(len(plan.extra), "new column")
        names = ", and may lack its header" if _may_lack_header(plan) else f": {_names(plan.extra)}"
        yield f"It has {count}{names}", count, []
    if absent := list(dict.fromkeys([*plan.missing, *(x for x in plan.key if x not in plan.columns)])):
        count = counted(len(absent), "column")
        yield f"It lacks {count}: {_names(absent)}", f"lacks {count}", absent
    for name, change in rows.habits.changes.items():
        yield change, "a column is written in another way", [name]
    for name in _stripped_codes(con, plan):
        yield f'"{name}" has lost its leading zeros', "codes have lost their zeros", [name]
    if bad and bad / rows.received > rows.terms.max_share:
        share = f"{rows.terms.max_share * 100:g}% of its rows fail: {bad:,} of {rows.received:,}"
        yield f"Over {share}", f"over {share}", sorted(rows.faults.columns)
    else:
        # What is left of a batch that mostly fails would differ in every way.
        for each in verdict.flagged if verdict else ():
            yield str(each.note), f"unusual {each.metric}", [each.column] if each.column else []
    for reason in rows.checker.failed:
        yield reason, reason.removeprefix("It "), []
    for reason in rows.checker.broken:
        yield reason, "a check could not run", []


def ends_line(path: Path) -> bool | None:
    """Whether a text file ends as a line does. Other formats cannot be read if they are cut off."""
    if path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        return None
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 4, 0))
        # UTF-16 pads each character, and old programs add an end-of-file mark.
        return file.read().rstrip(b"\0\x1a").endswith((b"\n", b"\r"))


def cut_off(con: DuckDBPyConnection, target: Target, details: Details) -> Iterator[Objection]:
    """A last cell that was cut short may still be a valid number or date."""
    last = ledger.latest(con, target.name, "status = 'loaded'") if details.ends_line is False else None
    if last and last.ends_line:
        yield "It may be cut off: unlike the last file, it has no final line end", "it may be cut off", []


def undoing(earlier: int) -> Objection:
    doubt = "It may be an old file that would undo those updates"
    return f"It equals batch {earlier}, whose rows were updated since. {doubt}", "it may be an old file", []


def _may_lack_header(plan: Plan) -> bool:
    return len(plan.extra) > len(plan.columns) or bool(plan.missing and len(plan.extra) > 1)


def outcome(con: DuckDBPyConnection, batch: Batch, found: list[Objection]) -> Outcome:
    """What an alert may say of a batch."""
    subject, name = f"batches of {batch.table_name}", f"batch {batch.batch_id}"
    if not found:
        held = len(ledger.find(con, batch.table_name, "status = 'held'"))
        rest = f"; still held: {held:,} earlier" * bool(held)
        return Outcome(subject, "pass", f"{name} loaded {counted(batch.rows, 'row')}{rest}")
    causes = ", ".join(dict.fromkeys(safe for _, safe, _ in found))
    columns = tuple(dict.fromkeys(column for *_, each in found for column in each))
    return Outcome(subject, "fail", f"{name} of {counted(batch.held, 'row')} was held: {causes}", columns)


def advice(rows: Sorted, batch: Batch) -> Iterator[str]:
    plan, target = rows.plan, rows.plan.target
    release = f"dq release DB {batch.batch_id}"
    if plan.is_new:
        yield f"Created the table: {', '.join(f'{shown(name)} {each}' for name, each in plan.types.items())}."
        yield from _narrow_columns(rows)
    elif batch.status == "loaded":
        for name, sql_type in plan.types.items():
            if target.types.get(name) != sql_type:
                yield (
                    f'Column "{name}" is now {sql_type}.'
                    if name in target.types
                    else f'Added "{name}" as {sql_type}.'
                )
    yield from plan.notes
    if not rows.terms.is_literal:
        yield from missing.notes(rows.habits.cleared)
    if batch.status == "held" and _may_lack_header(plan):
        yield f"The new columns are {_names(plan.extra)}."
    if any(reason.endswith(COPY) for reason in batch.reasons):
        yield "A release loads only the rows that the table lacks. With --no-checks, it loads all."
    if batch.status == "held":
        held = target.held(batch.batch_id)
        release += "".join(f" {FLAGS[kind]} {habit}" for kind, habit in rows.habits.turned.items())
        if plan.extra and plan.missing:
            # Adding a renamed column would split its values over two.
            yield from _renaming(plan, held, release)
        else:
            add = " --add-columns" * bool(plan.extra)
            yield f"The rows are in {shown(held)}. To load them: {release}{add}"
    elif batch.quarantined:
        yield f"Correct the rows in {shown(target.quarantine)}, then: {release}"
    if any(reason.endswith(KNOWN_KEY) for reason in batch.reasons):
        yield "If the rows that repeat a key are corrections, add --update."
    wider = [shlex.quote(f"{name}={each}") for name, each in rows.faults.misfits.items() if each]
    if wider:
        yield f"If the values are right, change the column's type by adding --type {' --type '.join(wider)}"


def _renaming(plan: Plan, held: str, release: str) -> Iterator[str]:
    is_pair = len(plan.extra) == len(plan.missing) == 1
    new, old = (shown(plan.extra[0]), shown(plan.missing[0])) if is_pair else ("NEW_NAME", "OLD_NAME")
    rename = shlex.quote(f"ALTER TABLE {shown(held)} RENAME {new} TO {old}")
    yield f"The rows are in {shown(held)}. If a column was renamed, give it its old name: dq sql DB {rename}"
    yield f"Then load the rows: {release}"
    yield f"Only if a column is really new: {release} --add-columns"


def _narrow_columns(rows: Sorted) -> Iterator[str]:
    plan = rows.plan
    whole = [
        x for x, each in plan.types.items() if each == "BIGINT" and x not in (*plan.key, *rows.terms.types)
    ]
    meanings = {name: plan.arrival.meaning(name) for name in whole if plan.arrival.stated is None}
    if doubtful := [name for name, each in meanings.items() if each.is_amount or each.hint == "code"]:
        yield f"{_names(doubtful)} will take whole numbers only. For decimals or codes, use --type or --text."
    if plan.untyped:
        yield f"{_names(plan.untyped)} will get a type with the first values."


def _stripped_codes(con: DuckDBPyConnection, plan: Plan) -> Iterator[str]:
    """The text columns whose digits the table pads to one width, and the batch does not pad at all."""
    names = [x for x in plan.columns if plan.types[x] == plan.target.types.get(x) == "VARCHAR"]
    if not (names and plan.has_rows):
        return
    paddings = ", ".join(sqlfiles.query("ingesting/padding", cell=identifier(name)) for name in names)
    stored = row(con, f"SELECT {paddings} FROM {_last_rows(con, plan.target)}")
    for name, before in zip(names, stored, strict=True):
        if before["is_padded"] and before["shortest"] == before["longest"]:
            padding = sqlfiles.query("ingesting/padding", cell=plan.arrival.columns[name].text)
            now = value(con, f"SELECT {padding} FROM _dq_cells")
            if now["shortest"] and now["shortest"] < before["shortest"] and not now["is_padded"]:
                yield name


def _last_rows(con: DuckDBPyConnection, target: Target) -> str:
    """What follows FROM for them."""
    start = value(con, f"SELECT count(*) FROM {target.sql}") - _LOOKED_AT
    return f"{target.sql} WHERE rowid >= {start}"


def _names(names: list[str]) -> str:
    return listed(f'"{name}"' for name in names)
