"""Bring a database that an earlier release wrote up to today's format.

Step N is the folder `sql/queries/migrations/N/`, with a script for each table that it changes.
After the steps, the active models' SQL is written again. Where the tables cannot be changed, the same scripts
run on TEMP copies, which hide them from this connection.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from string import Template

from duckdb import DuckDBPyConnection, Error

from dq_plugin.catalog import objects, public, versions
from dq_plugin.catalog.objects import Definition, Existing
from dq_plugin.catalog.private import Compiled
from dq_plugin.db import sqlfiles
from dq_plugin.db.connections import is_read_only
from dq_plugin.db.errors import DatabaseError
from dq_plugin.db.fetching import column_types, value
from dq_plugin.db.quoting import identifier, literal

FORMAT = 2
"""The version of what is stored: the plugin's tables, and the contract of a model's private macros."""


def stored_format(con: DuckDBPyConnection, found: Sequence[Existing]) -> int:
    """The format as this connection sees it, given the plugin's objects. A newer one is refused."""
    if not any(each.name == "_dq_format" for each in found):
        return FORMAT
    stored = int(value(con, "SELECT max(format) FROM _dq_format"))
    if stored > FORMAT:
        raise DatabaseError(
            f'Database "{value(con, "SELECT current_database()")}" was written by a newer dq-plugin (format '
            f"{stored}; this one reads up to {FORMAT}). Upgrade dq-plugin."
        )
    return stored


def migrate(con: DuckDBPyConnection, stored: int, stamp: str) -> None:
    """Take each step after the `stored` format, within the caller's transaction.

    `stamp` is the comment for a TEMP copy of the format's table.
    """
    ours = {each.name: each for each in objects.owned(con) if each.database != "temp"}
    # A snapshot of Parquet files has views in place of tables. Its scores are to stay as they were published.
    in_parquet = ours["_dq_format"].kind == "VIEW"
    temporary = in_parquet or is_read_only(con)
    scripts = [each for step in range(stored + 1, FORMAT + 1) for each in _scripts(step, ours)]
    scripts.append(("_dq_format", f"UPDATE _dq_format SET format = {FORMAT}"))
    for table in dict(scripts) if temporary else ():
        rows = f"AS FROM {identifier(ours[table].database, 'main', table)}"
        objects.define(con, Definition("TABLE", table, rows, stamp, temporary=True), "temp", "")
    for _, script in scripts:
        con.execute(script)
    kept = [each for each in objects.owned(con) if not (in_parquet and each.kind == "VIEW")]
    for model in versions.active_models(con):
        _rewrite(con, model, [each for each in kept if each.owner == versions.owner(model.name)], temporary)


def _scripts(step: int, tables: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each table that a step changes, with its script. `NAME_vN` in a file's name stands for any version."""
    for path in sorted((sqlfiles.FOLDER / "queries" / "migrations" / str(step)).glob("*.sql")):
        script = Template(path.read_text(encoding="utf-8"))
        for table in filter(re.compile(path.stem.replace("NAME_vN", r".+_v\d+")).fullmatch, tables):
            yield table, script.safe_substitute(table=identifier(table), name=literal(table))


def _rewrite(
    con: DuckDBPyConnection, model: versions.Model, found: Sequence[Existing], temporary: bool
) -> None:
    """Replace those of a model's macros and views that exist. A user may have dropped or replaced others."""
    definitions = list(public.definitions(model))
    if not temporary:
        # A plugin connection gets right answers from the old private macros, and saves compiling them.
        definitions[:0] = Compiled(model.signature, versions.load_graph(con, model)).macros(model)
    databases = {(each.kind, each.name): each.database for each in found}
    for each in definitions:
        if database := databases.get((each.kind, each.name)):
            rewritten = replace(each, temporary=temporary or database == "temp")
            # DuckDB 1.4 reads only a view that was bound, but a broken one must not stop the migration.
            if each.kind == "VIEW" and (rewritten.temporary or not _binds(con, each.path(database))):
                rewritten = replace(rewritten, body=f"WITH (defer_binding) {each.body}")
            objects.define(con, rewritten, database, versions.owner(model.name))


def _binds(con: DuckDBPyConnection, view: str) -> bool:
    """Asked on a cursor, as an error would abort the transaction."""
    with con.cursor() as cursor, suppress(Error):
        return bool(column_types(cursor, view))
    return False
