"""Take a batch out of its table again.

The table has no column that says where a row came from. Its journal has a row for each row that a batch
added, with the key or, if there is none, all the cells. For each row that a batch replaced, it has the
old one.
"""

from contextlib import suppress
from dataclasses import replace

import duckdb
from duckdb import DuckDBPyConnection

from dq_plugin.db import sqlfiles
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import value
from dq_plugin.db.quoting import identifier, literals
from dq_plugin.db.transactions import transaction
from dq_plugin.db.wording import counted, listed
from dq_plugin.ingesting import ledger, writing
from dq_plugin.ingesting.extracting import marked
from dq_plugin.ingesting.ledger import Batch, Details
from dq_plugin.ingesting.targets import Target, quoted
from dq_plugin.monitoring.watching.feeds import Feed

_UNDONE = "_dq_batch_undone"
_FORCE = "--force withdraws the batch as far as that is possible."


@with_default_settings
def withdraw(con: DuckDBPyConnection, batch_id: int, *, force: bool = False) -> Batch:
    """Take a batch's rows out of the table, and put back those that it replaced. Later batches stay.

    Its held and quarantined rows are deleted, and its file may be ingested again.

    Args:
        force: Go ahead although some of its rows have been deleted or changed since, and cannot be found.
    """
    with writing.taking_turns(con):
        batch, details = ledger.read(con, batch_id)
        if batch.status not in ("loaded", "held"):
            raise DataError(f"Batch {batch.batch_id} is {batch.status}, so there is nothing to withdraw.")
        target = Target.named(con, batch.table_name)
        with transaction(con):
            notes = _undo(con, target, batch, details, force) if batch.rows and target.types else []
            Feed(con, target.name).forget(batch.batch_id)
            writing.drop_held(con, target, batch.batch_id)
            for name in (target.quarantine, target.journal):
                if target.has(con, name):
                    con.execute(f"DELETE FROM {target.beside(name)} WHERE dq_batch = {batch.batch_id}")
            reason = f"It had {counted(batch.rows, 'row')} in the table"
            later = f"batch_id > {batch.batch_id} AND {marked(details.origin)}"
            is_owed = details.is_owed or bool(details.mark and ledger.find(con, target.name, later, most=1))
            batch = ledger.write(
                con, batch.without_rows("withdrawn", reason), replace(details, is_owed=is_owed)
            )
        notes += ["The next ingest fetches these rows again, as the source has them then."] * bool(
            details.mark
        )
        return replace(batch, notes=notes + _restore_columns(con, target.name))


def forget_dropped(con: DuckDBPyConnection, target: Target) -> None:
    """A table that was dropped has taken its batches with it. Their quarantined rows stay."""
    for batch_id in ledger.find(con, target.name, "status = 'loaded'"):
        batch = ledger.read(con, batch_id)[0]
        Feed(con, target.name).forget(batch_id)
        gone = batch.without_rows("withdrawn", "The table was dropped")
        ledger.write(
            con, replace(gone, quarantined=batch.quarantined, discarded=gone.discarded - batch.quarantined)
        )
    if target.has(con, target.journal):
        con.execute(f"DROP TABLE {target.beside(target.journal)}")


def _undo(con: DuckDBPyConnection, target: Target, batch: Batch, details: Details, force: bool) -> list[str]:
    journal, key = writing.keep_journal(con, target, target.types), tuple(details.terms["key"])
    lost = [name for name in details.columns if name not in target.types]
    known_by = [name for name in key or details.columns if name not in lost]
    if not known_by or set(key) & set(lost) or (lost and not force and (batch.replaced or not key)):
        remedy = _FORCE if known_by and not set(key) & set(lost) else "Give it its name back first."
        raise DataError(f'"{target.name}" no longer has the column {listed(map(identifier, lost))}. {remedy}')
    if key:
        _refuse_other_keys(con, target, batch, key)
    others = [f"({identifier(x)} IS NOT NULL)::INT" for x in target.types if not key and x not in known_by]
    statement = sqlfiles.query(
        "ingesting/undone",
        undone=_UNDONE,
        journal=journal,
        table=target.sql,
        batch_id=batch.batch_id,
        identity=quoted(known_by),
        is_keyed=bool(key),
        others=" + ".join(["0", *others]),
    )
    con.execute(statement)
    notes = []
    if absent := batch.rows - value(con, f"SELECT count(*) FROM {_UNDONE}"):
        problem = (
            f'{counted(absent, "row")} of batch {batch.batch_id} cannot be found in "{target.name}" any more.'
        )
        if not force:
            raise DataError(f"{problem}\nThey were deleted or changed. {_FORCE}")
        notes.append(problem)
    old = f"(FROM {_UNDONE} JOIN {journal} AS _dq_old ON _dq_old.rowid = _dq_entry) AS _dq_b"
    cells = [f"{x} = _dq_b.{x}" for x in map(identifier, writing.replaceable(target, target.types, key))]
    there = "_dq_a.rowid = _dq_b._dq_place"
    # Where a later batch has replaced the row again, that batch is now the one that added or replaced it.
    handed = f"FROM {old} WHERE {there} AND _dq_where = 'replaced'"
    if batch.replaced and cells:
        con.execute(f"UPDATE {journal} AS _dq_a SET {', '.join(cells)} {handed} AND _dq_b.dq_replaced")
    con.execute(f"UPDATE {journal} AS _dq_a SET dq_replaced = _dq_b.dq_replaced {handed}")
    in_table = f"{there} AND _dq_where = 'table'"
    if batch.replaced and cells:
        restored = f"FROM {old} WHERE {in_table} AND _dq_b.dq_replaced"
        con.execute(f"UPDATE {target.sql} AS _dq_a SET {', '.join(cells)} {restored}")
    con.execute(f"DELETE FROM {target.sql} AS _dq_a USING {old} WHERE {in_table} AND NOT _dq_b.dq_replaced")
    return notes


def _refuse_other_keys(con: DuckDBPyConnection, target: Target, batch: Batch, key: tuple[str, ...]) -> None:
    """Once the key has changed, a later batch may have added rows with the same values in the old one."""
    others = f"rows > 0 AND batch_id > {batch.batch_id} AND list_sort((rest -> 'terms' -> 'key')::VARCHAR[])"
    if not (later := ledger.find(con, target.name, f"{others} <> list_sort({literals(key)})")):
        return
    journal, cells = target.beside(target.journal), quoted(key)
    added = f"SELECT {cells} FROM {journal} WHERE dq_batch IN {later} AND NOT dq_replaced"
    twice = f"SELECT {cells} FROM {target.sql} GROUP BY ALL HAVING count(*) > 1"
    own = f"SELECT {cells} FROM {journal} WHERE dq_batch = {batch.batch_id}"
    if value(con, f"SELECT count(*) FROM ({own} INTERSECT ({added} UNION {twice}))"):
        raise DataError(
            f"The key of batch {batch.batch_id} no longer tells its rows from later ones.\n"
            f"First withdraw the batches that have another key: {listed(map(str, later))}."
        )


def _restore_columns(con: DuckDBPyConnection, table: str) -> list[str]:
    """Undo what the latest batches, now withdrawn, did to the columns, unless that would lose a value."""
    (last,) = ledger.find(con, table, "status = 'loaded'", most=1) or [0]
    notes = []
    pending = f"status = 'withdrawn' AND batch_id > {last} AND len(json_keys(rest, 'altered')) > 0"
    for batch_id in ledger.find(con, table, pending):
        batch, details = ledger.read(con, batch_id)
        for name, (old, new) in details.altered.items():
            target, cell = Target.named(con, table), identifier(name)
            if target.types.get(name) != new:
                continue
            note = f'Column "{name}" stays, as {new}.'
            # An index on the table forbids either change.
            with suppress(duckdb.CatalogException, duckdb.DependencyException, duckdb.BinderException):
                if old and target.converts(con, name, old):
                    con.execute(f"ALTER TABLE {target.sql} ALTER {cell} TYPE {old}")
                    note = f'Column "{name}" is {old} again.'
                elif not old and not value(con, f"SELECT count({cell}) FROM {target.sql}"):
                    con.execute(f"ALTER TABLE {target.sql} DROP COLUMN {cell}")
                    note = f'Dropped the column "{name}", which batch {batch_id} had added.'
            notes.append(note)
        with transaction(con):
            ledger.write(con, batch, replace(details, altered={}))
    return notes
