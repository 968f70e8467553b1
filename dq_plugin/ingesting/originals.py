"""Tell whether a batch's rows came before, where the digest of its text cannot."""

from duckdb import DuckDBPyConnection

from dq_plugin.db import sqlfiles
from dq_plugin.db.fetching import column_types, first_column, has_rows, value
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.ingesting import ledger
from dq_plugin.ingesting.faults import NUMBER, ROWS
from dq_plugin.ingesting.ledger import Batch, Details
from dq_plugin.ingesting.plans import Plan
from dq_plugin.ingesting.targets import quoted, same_values

_MOST_COMPARED = 31
"""Of a feed whose files all have one size, a month's are compared, so that a night's cost does not grow."""
_TRIED = 32
"""So many rows are looked up first. If a third of a batch are copies, three of these are, all but surely."""
_USUAL_TWINS = 0.15
"""Where this share of a table's rows have an equal, its values are too few to tell a copy from a new row."""
COPY = "is in the table already"


def find_original(con: DuckDBPyConnection, plan: Plan, received: int) -> str | None:
    """Say where the table has all the batch's rows from, if it has."""
    target, cells = plan.target, quoted(plan.columns)
    if not (plan.has_rows and received and cells) or plan.types != target.types or plan.extra:
        return None
    # The file from which the table was loaded is in no ledger.
    if value(con, f"SELECT count(*) FROM {target.sql}") - ledger.rows_added(con, target.name) == received:
        both = f"SELECT {cells} FROM {ROWS} INTERSECT ALL SELECT {cells} FROM {target.sql}"
        if value(con, f"SELECT count(*) FROM ({both})") == received:
            return "The table had these rows before its first batch"
    # A file that was saved again has other text. With no key to stop its rows, the journal has their values.
    alike = f"status = 'loaded' AND received = {received} AND rows = received"
    batches = [] if plan.key else ledger.find(con, target.name, alike, most=_MOST_COMPARED)
    journal = target.beside(target.journal)
    if not batches or not plan.types.items() <= column_types(con, journal).items():
        return None
    digest = f"sum(hash(hash(row({cells}))))"
    same = f"GROUP BY dq_batch HAVING {digest} = (SELECT {digest} FROM {ROWS})"
    found = first_column(con, f"SELECT dq_batch FROM {journal} WHERE dq_batch IN {batches} {same}")
    return f"It was loaded as batch {min(found)}" if found else None


def find_copies(con: DuckDBPyConnection, plan: Plan, rows: str, history: str) -> str | None:
    """A query for the numbers of the batch's rows that the table has, if it has over a third of them."""
    if not (names := _shared(plan)):
        return None
    tried = f"FROM ({rows}) ORDER BY hash({NUMBER}) LIMIT {_TRIED}"
    for some, least in (tried, 1 / 16), (rows, 1 / 3):
        copies = sqlfiles.query(
            "ingesting/copies",
            rows=some,
            history=history,
            names=quoted(names),
            own=quoted(names, "_dq_b"),
            same=same_values(con, some, names),
        )
        if not value(con, f"SELECT count(*) > {least} * (SELECT count(*) FROM ({some})) FROM ({copies})"):
            return None
    return copies


def repeats_itself(con: DuckDBPyConnection, plan: Plan) -> bool:
    """The share of rows that have an equal is Good and Turing's estimate that a new row will have one."""
    counts = f"SELECT count(*) AS n FROM {plan.target.sql} GROUP BY row({quoted(_shared(plan))})"
    return bool(value(con, f"SELECT sum(n) FILTER (n > 1) >= {_USUAL_TWINS} * sum(n) FROM ({counts})"))


def may_be_news(con: DuckDBPyConnection, batch: Batch, details: Details, earlier: int) -> bool:
    """Whether rows that came before may be an update that returns to their values.

    They are not if nothing was replaced since, or if their file has merely stayed in its folder.
    """
    if not ledger.find(con, batch.table_name, f"replaced > 0 AND batch_id > {earlier}", most=1):
        return False
    before = ledger.latest(
        con, batch.table_name, f"status IN ('loaded', 'repeated') AND source = {literal(batch.source)}"
    )
    return not (before and before.digest == details.digest and details.origin is None)


def changes_table(con: DuckDBPyConnection, plan: Plan) -> bool:
    """Whether the table lacks any of the rows that may enter."""
    cells = quoted(plan.columns)
    if not cells or plan.types != plan.target.types:
        return True
    news = f"SELECT {cells} FROM {ROWS} EXCEPT SELECT {cells} FROM {plan.target.sql}"
    return bool(value(con, f"SELECT count(*) FROM ({news})"))


def are_corrections(con: DuckDBPyConnection, plan: Plan) -> bool:
    """Whether each row that may enter has the key of one in the table or its quarantine."""
    target, key = plan.target, plan.key
    tables = [target.sql, *[target.beside(target.quarantine)] * target.has(con, target.quarantine)]
    cells = ", ".join(f"try_cast({identifier(x)} AS {plan.types[x]})" for x in key)
    known = [f"SELECT {cells} FROM {x}" for x in tables if set(key) <= column_types(con, x).keys()]
    new = " EXCEPT ".join([f"SELECT {cells} FROM {ROWS}", *known])
    return bool(key) and not has_rows(con, f"({new})")


def _shared(plan: Plan) -> list[str]:
    return [name for name in plan.columns if name in plan.target.types and name not in plan.untyped]
