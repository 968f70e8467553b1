"""All or nothing."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb

from dq_plugin.db.fetching import value


def in_transaction(con: duckdb.DuckDBPyConnection) -> bool:
    """Whether a transaction is open. Trying a second BEGIN would abort it."""
    return bool(value(con, "SELECT txid_current()") == value(con, "SELECT txid_current()"))


@contextmanager
def transaction(con: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """Commit the block's changes together, or none of them. Within an open transaction, join that."""
    if in_transaction(con):
        yield
        return
    con.begin()
    try:
        yield
        con.commit()
    except BaseException:
        # A failed commit has rolled back already, and its error is the one to report.
        with suppress(duckdb.Error):
            con.rollback()
        raise
