"""Run the plugin's own work under DuckDB's default settings, whatever the user's connection has."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any, TypeVar, cast

import duckdb

from dq_plugin.db.errors import DatabaseError
from dq_plugin.db.fetching import row
from dq_plugin.db.quoting import literal
from dq_plugin.db.wording import cause

Function = TypeVar("Function", bound=Callable[..., Any])

DEFAULTS = {
    "Calendar": "gregorian",
    "default_collation": "",
    "default_null_order": "NULLS_LAST",
    "default_order": "ASCENDING",
    "dialect_compatibility_mode": "NONE",
    "disable_timestamptz_casts": "false",
    "enable_macro_dependencies": "false",
    "enable_view_dependencies": "false",
    "errors_as_json": "false",
    "ieee_floating_point_ops": "true",
    "integer_division": "false",
    "preserve_identifier_case": "preserve_case",
    "preserve_insertion_order": "true",
    "scalar_subquery_error_on_multiple_rows": "true",
}
"""The settings that change what a statement means, or what it stores. The time zone stays the user's."""

_SYNONYMS = {"ASC": "ASCENDING", "none": "NONE"}
_CURRENT = "SELECT " + ", ".join(f"current_setting('{name}')::VARCHAR" for name in DEFAULTS)


def set_defaults(con: duckdb.DuckDBPyConnection) -> dict[str, Any]:
    """Change the settings that differ, for this connection alone, and return what they were."""
    changed = {name: x for name, x in _settings(con).items() if _SYNONYMS.get(x, x) != DEFAULTS[name]}
    for name in changed:
        try:
            con.execute(f"SET SESSION {name} = {literal(DEFAULTS[name])}")
        except duckdb.InvalidInputException as error:
            raise DatabaseError(
                f"The setting {name} would change the plugin's results: {cause(error)}\n"
                "Connect without it, or list it in allowed_configs."
            ) from error
    return changed


@contextmanager
def default_settings(con: duckdb.DuckDBPyConnection) -> Iterator[None]:
    changed = set_defaults(con)
    try:
        yield
    finally:
        # A transaction that has failed takes no statement, and its own error is the one to report.
        with suppress(duckdb.Error):
            for name, before in changed.items():
                con.execute(f"RESET SESSION {name}")
                if _settings(con)[name] != before:
                    con.execute(f"SET SESSION {name} = {literal(before)}")


def with_default_settings(function: Function) -> Function:
    """For each public function that takes a connection."""

    @wraps(function)
    def wrapped(con: duckdb.DuckDBPyConnection, *args: Any, **named: Any) -> Any:
        with default_settings(con):
            return function(con, *args, **named)

    return cast(Function, wrapped)


def _settings(con: duckdb.DuckDBPyConnection) -> dict[str, Any]:
    return dict(zip(DEFAULTS, row(con, _CURRENT), strict=True))
