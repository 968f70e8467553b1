"""Know a batch again by its values, where the digest of its text cannot."""

from duckdb import DuckDBPyConnection

from dq_plugin.db.fetching import column_types, first_column, value
from dq_plugin.ingesting import ledger
from dq_plugin.ingesting.faults import ROWS
from dq_plugin.ingesting.plans import Plan
from dq_plugin.ingesting.targets import quoted

_MOST_COMPARED = 31
"""Of a feed whose files all have one size, a month's are compared, so that a night's cost does not grow."""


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
