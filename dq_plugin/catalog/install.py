"""Put the plugin's macros and tables into a database, and take them out again."""

import zlib

from duckdb import DuckDBPyConnection

from dq_plugin.catalog import migrations, objects
from dq_plugin.catalog.migrations import FORMAT
from dq_plugin.catalog.objects import Definition
from dq_plugin.db import sqlfiles
from dq_plugin.db.connections import current_file, is_read_only, require_writable
from dq_plugin.db.defaults import default_settings, with_default_settings
from dq_plugin.db.fetching import has_rows
from dq_plugin.db.quoting import identifier
from dq_plugin.db.transactions import transaction

_TABLES = {"dq_models": "Every model version.", "dq_activations": "When each version became active, in UTC."}


def install(con: DuckDBPyConnection) -> None:
    """Write what is missing or outdated, and migrate an earlier format, in one transaction.

    On a read-only connection it all goes into `temp`.
    """
    database, temporary = current_file(con)[0], is_read_only(con)
    everything = objects.existing(con)
    found = [each for each in everything if each.owner is not None]
    stamp = f"The stored format of {identifier(database)}."
    if any(
        x.database == "temp" and x.name == "_dq_format" and not x.comment.startswith(stamp) for x in found
    ):
        # They stand in for the objects of a database that the connection used before.
        objects.drop(con, [each for each in found if each.database == "temp"])
        install(con)
        return
    stored = migrations.stored_format(con, found)
    # A TEMP object hides the stored one, so it is the one that counts.
    current = {x.name: x for x in sorted(found, key=lambda x: x.database == "temp") if x.owner == ""}
    wanted = [
        Definition("TABLE", "_dq_format", f"AS SELECT {FORMAT} AS format", stamp, temporary),
        *(
            Definition("TABLE", name, sqlfiles.query(f"catalog/{name}"), comment, temporary)
            for name, comment in _TABLES.items()
        ),
        *(_definition(macro, temporary) for macro in sqlfiles.macros()),
    ]
    stale = [
        each
        for each in wanted
        if each.name not in current
        or (each.kind != "TABLE" and not current[each.name].comment.startswith(each.comment))
    ]
    if stale or stored < FORMAT:
        names = {each.name for each in wanted}
        retired = [x for x in current.values() if x.kind.startswith("MACRO") and x.name not in names]
        with default_settings(con), transaction(con):
            objects.create(con, stale, found=everything)
            if stored < FORMAT:
                migrations.migrate(con, stored, stamp)
            objects.drop(con, [] if temporary else retired)


@with_default_settings
def uninstall(con: DuckDBPyConnection) -> list[str]:
    """Remove every object of the plugin's, models and audit history included, and return their names.

    A table of held or quarantined rows stays, as a table of your own, unless it is empty.
    """
    require_writable(con)
    with transaction(con):
        found = objects.owned(con)
        migrations.stored_format(con, found)
        for each in tables_that_stay(con):
            con.execute(f"COMMENT ON TABLE {identifier(each.database, 'main', each.name)} IS NULL")
            found.remove(each)
        objects.drop(con, found)
    return sorted({each.name for each in found})


def tables_that_stay(con: DuckDBPyConnection) -> list[objects.Existing]:
    """The tables with rows that `ingest` has kept out, and that may exist nowhere else."""
    return [
        each
        for each in objects.own_relations(con).values()
        if each.keeps_rows and not each.name.startswith("_dq_")
        if has_rows(con, identifier(each.database, "main", each.name))
    ]


def _definition(macro: sqlfiles.MacroSource, temporary: bool) -> Definition:
    """The comment ends with a checksum of the source, which tells an outdated macro from a current one."""
    comment = f"{macro.header} ({zlib.crc32(macro.definition.encode(), FORMAT):08x})"
    return Definition(
        "MACRO TABLE" if macro.is_table else "MACRO", macro.name, macro.definition, comment, temporary
    )
