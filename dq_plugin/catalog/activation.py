"""Store a version, and make one the version that a model's functions and views use."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from duckdb import DuckDBPyConnection

from dq_plugin.catalog import objects, public, shadows, versions
from dq_plugin.catalog.connection import ensure_enabled
from dq_plugin.catalog.objects import Definition, Kind
from dq_plugin.catalog.private import Compiled
from dq_plugin.catalog.versions import Model
from dq_plugin.db.connections import current_file, require_writable
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import DataError, ModelError, SettingError
from dq_plugin.db.fetching import arrow_view
from dq_plugin.db.quoting import literal
from dq_plugin.db.relations import find_relation
from dq_plugin.db.transactions import transaction

if TYPE_CHECKING:
    import pyarrow as pa

MAX_NAME_LENGTH = 100
MAX_GRAPH_BYTES = 1 << 30


def check_wording(name: str, whose: str) -> None:
    """Refuse a name that no model or scan can have."""
    if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_LENGTH):
        raise SettingError(
            f"A {whose}'s name needs 1 to {MAX_NAME_LENGTH} printable characters, unlike {name!r}."
        )
    if f"{name}_".lower().startswith(("dq_", "_dq_")):
        raise SettingError(f'Names such as "{name}" are kept for the plugin\'s own macros. Choose another.')


def check_name(con: DuckDBPyConnection, name: str, alias_of: str | None = None) -> str:
    """Refuse, before any training, a name that cannot be a model's. Returns the spelling already in use.

    A name is either a model's own or an alias of one model, so that a name and a version mean one graph.
    """
    check_wording(name, "model")
    require_writable(con)
    known = con.execute(f"SELECT name, alias_of FROM dq_models WHERE {versions.named(name)} LIMIT 1")
    name, original = (known.fetchall() or [(name, alias_of)])[0]
    if original != alias_of:
        taken = f'an alias of "{original}"' if original else "a model of its own"
        raise SettingError(f'"{name}" is {taken}. Choose another name.')
    names: list[tuple[Kind, str]] = [("MACRO", name), ("MACRO", f"{name}_apply"), ("VIEW", f"{name}_scored")]
    objects.check_free(objects.existing(con), names, versions.owner(name))
    return str(name)


def store(
    con: DuckDBPyConnection,
    model: Model,
    graph: bytes,
    tables: Mapping[str, pa.Table] | None = None,
    *,
    activate: bool = True,
) -> Model:
    """Add a version and its private tables (see `table_name`), and activate it, in one transaction."""
    if len(graph) > MAX_GRAPH_BYTES:
        raise ModelError(
            f'Model "{model.name}" is over the limit of {MAX_GRAPH_BYTES >> 20} MB. Make it smaller.'
        )
    compiled = Compiled(model.signature, graph)
    digest = hashlib.sha256(model.name.encode() + b"\0" + graph).hexdigest()[:24]
    model = replace(model, digest=digest, heavy_parts=compiled.heavy_parts())
    if obstacle := compiled.obstacles.get("apply"):
        model = replace(model, figures={**model.figures, "no_sql_form": obstacle})
    with transaction(con):
        versions.insert(con, model, graph)
        for key, table in (tables or {}).items():
            name = versions.table_name(model.name, model.version, key)
            with arrow_view(con, "_dq_new_table", table):
                objects.create(con, [Definition("TABLE", name, "AS FROM _dq_new_table")])
        if activate:
            _switch_to(con, model, compiled)
    shadows.refresh(con)
    return model


@with_default_settings
def activate(con: DuckDBPyConnection, name: str, version: int, *, alias: str | None = None) -> None:
    """Switch a model's functions and views to a stored version, and record that in `dq_activations`.

    Args:
        alias: Give the version functions and views under this name instead. The model stays as it is.
    """
    require_writable(ensure_enabled(con))
    with transaction(con):
        model = versions.load(con, name, version)
        if alias is not None:
            model = _aliased(con, model, alias)
        _switch_to(con, model, Compiled(model.signature, versions.load_graph(con, model)))
    shadows.refresh(con)


def _aliased(con: DuckDBPyConnection, model: Model, alias: str) -> Model:
    """The copy of a version under another name. It is stored when it is first asked for."""
    if model.kind == "series":
        raise ModelError(f'"{model.name}" is a monitor, which scores only its own table. It takes no alias.')
    original = model.alias_of or model.name
    alias = check_name(con, alias, original)
    for each in versions.every_version(con, alias):
        if each.version == model.version:
            return each
    copy = replace(model, name=alias, alias_of=original).showing(model.views)
    return store(con, copy, versions.load_graph(con, model), versions.load_tables(con, model), activate=False)


def _switch_to(con: DuckDBPyConnection, model: Model, compiled: Compiled) -> None:
    try:
        temporary, left_out = find_relation(con, model.source).temporary, ""
    except DataError:
        # With its training table gone, a record model still has its functions.
        temporary, left_out = False, "" if "scored" in model.views else f"{model.name}_scored"
    shown = public.definitions(model, source_is_temporary=temporary)
    definitions = [*compiled.macros(model), *(each for each in shown if each.name != left_out)]
    owner = versions.owner(model.name)
    found = objects.existing(con)
    # Checked before anything is dropped, since the transaction may be the caller's, who may yet commit it.
    objects.check_free(found, [(each.kind, each.name) for each in definitions], owner)
    objects.drop(con, [each for each in found if each.owner == owner])
    database = current_file(con)[0]
    for each in definitions:
        objects.define(con, each, database, owner)
    con.execute(f"UPDATE dq_models SET active = version = {model.version} WHERE {versions.named(model.name)}")
    activation = ", ".join(map(literal, (model.name, model.version, model.alias_of)))
    con.execute(f"INSERT INTO dq_activations VALUES ({activation}, {versions.NOW})")
