"""Spool a PostgreSQL query with COPY, so that no value becomes a Python object."""

from __future__ import annotations

from typing import IO, TYPE_CHECKING, Any

from dq_plugin.db.quoting import identifier
from dq_plugin.loading.spools import DECIMAL_DIGITS, NUMBERS, Field

if TYPE_CHECKING:
    from sqlalchemy import Connection

_OUTPUT = {"DateStyle": "ISO", "IntervalStyle": "postgres", "extra_float_digits": 3, "bytea_output": "hex"}
"""How values are written, on any server. The time zone stays, as a query may depend on it."""
_TYPES = {
    "bool": "BOOLEAN",
    "int2": "SMALLINT",
    "int4": "INTEGER",
    "int8": "BIGINT",
    "float4": "FLOAT",
    "float8": "DOUBLE",
    "numeric": NUMBERS,
    "money": NUMBERS,
    "bytea": "BLOB",
    "jsonb": "JSON",
    **{name: name.upper() for name in ("date", "time", "timetz", "timestamp", "timestamptz", "interval")},
    **{name: name.upper() for name in ("uuid", "json")},
}
"""Any other type, such as an enum, a range or inet, is kept as its text."""
_TYPE_NAMES = """
    SELECT given.oid, coalesce(item.typname, given.typname), item.oid IS NOT NULL
    FROM pg_catalog.pg_type AS given LEFT JOIN pg_catalog.pg_type AS item ON item.typarray = given.oid
    WHERE given.oid = ANY(%s::oid[])
"""


def prepare(source: Connection) -> None:
    for name, setting in _OUTPUT.items():
        source.exec_driver_sql(f"SET LOCAL {name} = {setting}")


def spool(source: Connection, edge: str, rows: str, file: IO[bytes]) -> tuple[list[Field], int]:
    """Write the rows of a FROM clause, each after its `edge`. Gives the fields, and the most bytes a row."""
    driver: Any = source.connection.driver_connection
    columns = driver.execute(f"SELECT * {rows} LIMIT 0").description
    found = driver.execute(_TYPE_NAMES, [[each.type_code for each in columns]])
    types = {oid: (name, is_list) for oid, name, is_list in found}
    fields, cells = zip(*(_field(each, *types[each.type_code]) for each in columns), strict=True)
    longest = 0
    with driver.cursor().copy(f"COPY (SELECT {edge}, {', '.join(cells)} {rows}) TO STDOUT") as copy:
        for line in copy:
            if (size := file.write(line)) > longest:
                longest = size
    return list(fields), longest


def _field(column: Any, type: str, is_list: bool) -> tuple[Field, str]:
    """A column's field, and the SQL that gives its cells."""
    cell, ours = identifier(column.name), _TYPES.get(type, "VARCHAR")
    if type == "money":
        cell += "::numeric" + "[]" * is_list
    if type == "numeric" and 0 <= (column.scale or 0) <= (column.precision or -1) <= DECIMAL_DIGITS:
        ours = f"DECIMAL({column.precision}, {column.scale or 0})"
    return Field(column.name, ours, is_list), f"to_json({cell}::text[])" if is_list else cell
