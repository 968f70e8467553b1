"""Work beside a caller's connection without disturbing it."""

from duckdb import DuckDBPyConnection

from dq_plugin.connection import enable
from dq_plugin.fetching import row
from dq_plugin.quoting import identifier, literal


def beside(con: DuckDBPyConnection) -> DuckDBPyConnection:
    """A plugin connection in the same database and time zone, outside the caller's transaction."""
    database, zone = row(con, "SELECT current_database(), current_setting('TimeZone')")
    cursor = con.cursor()
    use(cursor, database)
    return enable(cursor.execute(f"SET TimeZone = {literal(zone)}"))


def use(con: DuckDBPyConnection, database: str) -> None:
    con.execute(f"USE {identifier(database, 'main')}")


def current_file(con: DuckDBPyConnection) -> tuple[str, str | None]:
    """The current database's name, and its path unless it is in memory."""
    return row(
        con, "SELECT database_name, path FROM duckdb_databases() WHERE database_name = current_database()"
    )
