"""Store a sorted batch: in the table and its quarantine, or in a table of held rows."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import duckdb
from duckdb import DuckDBPyConnection

from dq_plugin.auditing.history import WRITING
from dq_plugin.catalog.connection import ensure_enabled
from dq_plugin.db import sqlfiles
from dq_plugin.db.connections import require_writable
from dq_plugin.db.errors import DatabaseError
from dq_plugin.db.fetching import first_column, value
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.transactions import in_transaction
from dq_plugin.ingesting import ledger
from dq_plugin.ingesting.arrivals import BOOKKEEPING, RAGGED
from dq_plugin.ingesting.faults import FAULTS, ROWS
from dq_plugin.ingesting.ledger import Batch, Details
from dq_plugin.ingesting.plans import Plan
from dq_plugin.ingesting.sorting import Sorted
from dq_plugin.ingesting.targets import Target, definitions, quoted, same_values
from dq_plugin.monitoring.watching.feeds import Feed, Verdict

_SCRATCH = "^_dq_(cells|ragged|records|batch_.*|odd_.*)$"


@contextmanager
def taking_turns(con: DuckDBPyConnection) -> Iterator[None]:
    """Work on one batch at a time, and leave no temporary table. The file's lock stops other processes."""
    if in_transaction(con):
        raise DatabaseError("Each batch is a transaction of its own. Commit or roll back the open one first.")
    require_writable(con)
    with WRITING:
        if not ledger.exists(con):
            ensure_enabled(con)
        try:
            yield
        finally:
            with suppress(duckdb.Error):
                clear(con)


def clear(con: DuckDBPyConnection) -> None:
    """Drop a batch's temporary tables."""
    scratch = f"temporary AND regexp_matches(table_name, {literal(_SCRATCH)})"
    for name in first_column(con, f"SELECT table_name FROM duckdb_tables() WHERE {scratch}"):
        con.execute(f"DROP TABLE temp.{name}")


def load(
    con: DuckDBPyConnection, rows: Sorted, batch: Batch, details: Details, verdict: Verdict | None
) -> Batch:
    """Let in the rows that may enter, beside any that the batch has let in, and quarantine the others."""
    plan, target, batch_id = rows.plan, rows.plan.target, batch.batch_id
    altered = _shape(con, plan)
    # Columns of NULLs would take longer to store than the key.
    idle = plan.types.keys() - plan.key if plan.key and not rows.terms.update else ()
    journal = keep_journal(con, target, plan.types, idle)
    columns, replaced, new = quoted(plan.columns), 0, f"{ROWS} AS _dq_b"
    if rows.terms.update and plan.has_rows:
        same = same_values(con, f"FROM {ROWS}", plan.key)
        old = f"FROM {target.sql} AS _dq_a SEMI JOIN {new} ON {same}"
        replaced = value(
            con, f"INSERT INTO {journal} BY NAME SELECT {batch_id} AS dq_batch, true AS dq_replaced, * {old}"
        )
        cells = [
            f"{identifier(x)} = {f'_dq_b.{identifier(x)}' if x in plan.columns else 'DEFAULT'}"
            for x in replaceable(target, plan.types, plan.key)
        ]
        if replaced and cells:
            con.execute(f"UPDATE {target.sql} AS _dq_a SET {', '.join(cells)} FROM {new} WHERE {same}")
        if replaced:
            con.execute(f"DELETE FROM {new} USING {journal} AS _dq_a WHERE dq_batch = {batch_id} AND {same}")
    con.execute(f"INSERT INTO {target.sql} ({columns}) SELECT {columns} FROM {ROWS}")
    known_by = quoted(plan.key or plan.columns)
    entries = f"SELECT {batch_id} AS dq_batch, false AS dq_replaced, {known_by} FROM {ROWS}"
    con.execute(f"INSERT INTO {journal} BY NAME {entries}")

    comment = f"The rows that were kept out of {target.name}, as they came."
    quarantine = target.keep(
        con, target.quarantine, dict.fromkeys(plan.types, "VARCHAR") | BOOKKEEPING, comment
    )
    if batch.quarantined:
        con.execute(f"DELETE FROM {quarantine} WHERE dq_batch = {batch_id}")
    if rows.fit < rows.received:
        con.execute(f"INSERT INTO {quarantine} BY NAME {_kept(rows, batch_id, 'JOIN')}")

    if verdict:
        Feed(con, target.name).accept(batch_id, verdict)
    twins = f"status = 'held' AND digest = {literal(details.digest)} AND batch_id <> {batch_id}"
    for twin in ledger.find(con, target.name, twins):
        drop_held(con, target, twin)
        ledger.write(
            con, ledger.read(con, twin)[0].without_rows("repeated", f"It was loaded as batch {batch_id}")
        )
    loaded = replace(
        batch,
        status="loaded",
        rows=batch.rows + rows.fit,
        replaced=batch.replaced + replaced,
        quarantined=rows.received - rows.fit,
        held=0,
        reasons=rows.faults.summary(),
    )
    made = plan.types if plan.is_new else details.made
    return ledger.write(con, loaded, replace(details, made=made, altered=altered | details.altered))


def hold(con: DuckDBPyConnection, rows: Sorted, batch: Batch, details: Details) -> Batch:
    """Keep all the rows in a table of the batch's own, unless it has one from an earlier offer."""
    plan, target = rows.plan, rows.plan.target
    if plan.is_new:
        _shape(con, plan)
    if not target.has(con, target.held(batch.batch_id)):
        comment = f"The rows of a batch that was held back from {target.name}, as they came."
        types = dict.fromkeys(rows.kept, "VARCHAR") | BOOKKEEPING
        held = target.keep(con, target.held(batch.batch_id), types, comment)
        con.execute(f"INSERT INTO {held} BY NAME {_kept(rows, batch.batch_id, 'LEFT JOIN')}")
    made = plan.types if plan.is_new else None
    return ledger.write(con, replace(batch, status="held", held=rows.received), replace(details, made=made))


def drop_held(con: DuckDBPyConnection, target: Target, batch_id: int) -> None:
    if target.has(con, target.held(batch_id)):
        con.execute(f"DROP TABLE {target.beside(target.held(batch_id))}")


def keep_journal(
    con: DuckDBPyConnection, target: Target, types: dict[str, str], idle: Collection[str] = ()
) -> str:
    """The journal follows the table's columns, also where a user has altered those."""
    return target.keep(
        con, target.journal, {"dq_batch": "BIGINT", "dq_replaced": "BOOLEAN"} | types, "", idle
    )


def replaceable(target: Target, types: dict[str, str], key: tuple[str, ...]) -> list[str]:
    """A row that is replaced keeps its key, and its number from a sequence."""
    return [x for x in types if not (x in key or x in target.generated or target.is_counter(x))]


def _shape(con: DuckDBPyConnection, plan: Plan) -> dict[str, list[str | None]]:
    """Give the table its planned columns. Returns the type of each changed one, before and after."""
    target = plan.target
    if plan.is_new:
        con.execute(f"CREATE OR REPLACE TABLE {target.sql} ({definitions(plan.types)})")
        return {}
    altered = {x: [target.types.get(x), new] for x, new in plan.types.items() if target.types.get(x) != new}
    for name, (old, new) in altered.items():
        change = f"ALTER {identifier(name)} TYPE" if old else f"ADD COLUMN {identifier(name)}"
        con.execute(f"ALTER TABLE {target.sql} {change} {new}")
    return altered


def _kept(rows: Sorted, batch_id: int, join: str) -> str:
    return sqlfiles.query(
        "ingesting/kept_rows",
        cells=", ".join(f"{text} AS {identifier(name)}" for name, text in rows.kept.items()),
        batch_id=batch_id,
        place=rows.arrival.place,
        ragged=RAGGED,
        faults=FAULTS,
        join=join,
    )
