"""The one place where names and values become SQL text."""

import math
from collections.abc import Iterable
from functools import cache

import duckdb


def identifier(*parts: str) -> str:
    """Quote a name, or the parts of a qualified one: `identifier("main", 'a"b')` is `"main"."a""b"`."""
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def literal(value: str | float | bool | None) -> str:
    """Write a constant that DuckDB reads back exactly. A float is a DOUBLE, never a DECIMAL."""
    if value is None:
        return "NULL"
    if isinstance(value, str):
        quoted = "'" + value.replace("'", "''") + "'"
        # The parser stops at a NUL, wherever it stands.
        return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in value else quoted
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        text = str(value)
    elif math.isfinite(value):
        text = repr(float(value))
        text += "" if "e" in text else "e0"
    else:
        return f"'{float(value)}'::DOUBLE"
    # Two minus signs in a row would start a comment.
    return f"({text})" if text.startswith("-") else text


def literals(values: Iterable[str | float | bool | None]) -> str:
    """Write a list of constants: `['a', 'b']`."""
    return "[" + ", ".join(map(literal, values)) + "]"


def shown(name: str) -> str:
    """A name for a person to read or copy into a query: quoted, unless it is a plain word and no keyword."""
    return (
        name
        if name.isascii() and name.isidentifier() and name.lower() not in _keywords()
        else identifier(name)
    )


@cache
def _keywords() -> frozenset[str]:
    with duckdb.connect() as con:
        return frozenset(
            word for (word,) in con.execute("SELECT keyword_name FROM duckdb_keywords()").fetchall()
        )
