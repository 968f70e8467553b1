"""Put the plugin's macros and tables into a database, and take them out again."""

import zlib

from duckdb import DuckDBPyConnection

from dq_plugin.catalog import objects
from dq_plugin.catalog.objects import Definition
from dq_plugin.db import sqlfiles
from dq_plugin.db.errors import DatabaseError
from dq_plugin.db.fetching import row, value
from dq_plugin.db.quoting import identifier
from dq_plugin.db.transactions import transaction

FORMAT = 1
"""The version of what is stored: the plugin's tables, and the contract of a model's private macros."""


def install(con: DuckDBPyConnection) -> None:
    """Write what is missing or outdated. On a read-only connection it goes into `temp`."""
    found = [each for each in objects.existing(con) if each.owner == ""]
    _check_format(con, found)
    # A TEMP object hides the stored one, so it is the one that counts.
    current = {each.name: each for each in sorted(found, key=lambda each: each.database == "temp")}
    temporary = is_read_only(con)
    wanted = [
        Definition("TABLE", "_dq_format", f"AS SELECT {FORMAT} AS format", "The stored format.", temporary),
        Definition(
            "TABLE", "dq_models", sqlfiles.query("catalog/dq_models"), "Every model version.", temporary
        ),
        *(_definition(macro, temporary) for macro in sqlfiles.macros()),
    ]
    stale = [
        each
        for each in wanted
        if each.name not in current
        or (each.kind != "TABLE" and not current[each.name].comment.startswith(each.comment))
    ]
    if stale:
        with transaction(con):
            objects.create(con, stale)


def uninstall(con: DuckDBPyConnection) -> list[str]:
    """Remove every object of the plugin's, models and audit history included, and return their names."""
    require_writable(con)
    with transaction(con):
        found = objects.owned(con)
        _check_format(con, found)
        objects.drop(con, found)
    return sorted({each.name for each in found})


def require_writable(con: DuckDBPyConnection) -> None:
    if is_read_only(con):
        raise DatabaseError("The database is open read-only. Connect without read_only to change it.")


def _definition(macro: sqlfiles.MacroSource, temporary: bool) -> Definition:
    """The comment ends with a checksum of the source, which tells an outdated macro from a current one."""
    comment = f"{macro.header} ({zlib.crc32(macro.definition.encode()):08x})"
    return Definition(
        "MACRO TABLE" if macro.is_table else "MACRO", macro.name, macro.definition, comment, temporary
    )


def is_read_only(con: DuckDBPyConnection) -> bool:
    return bool(
        value(con, "SELECT readonly FROM duckdb_databases() WHERE database_name = current_database()")
    )


def _check_format(con: DuckDBPyConnection, found: list[objects.Existing]) -> None:
    for table in (each for each in found if each.name == "_dq_format"):
        (stored,) = row(con, f"SELECT max(format) FROM {identifier(table.database, 'main', table.name)}")
        if stored > FORMAT:
            raise DatabaseError(
                f'Database "{table.database}" was written by a newer dq-plugin (format {stored}; this one '
                f"reads up to {FORMAT}). Upgrade dq-plugin."
            )
