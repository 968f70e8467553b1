"""Spool a PostgreSQL query with COPY, so that no value becomes a Python object."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from selectors import EVENT_READ, DefaultSelector
from typing import IO, TYPE_CHECKING, Any

from dq_plugin.db.quoting import identifier
from dq_plugin.db.types import DECIMAL_DIGITS
from dq_plugin.loading.spools import NUMBERS, Field

if TYPE_CHECKING:
    from psycopg.pq.abc import PGconn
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
    """Write the rows of a FROM clause, each after its `edge`. Gives the fields, and a row's most bytes."""
    driver: Any = source.connection.driver_connection
    columns = driver.execute(f"SELECT * {rows} LIMIT 0").description
    found = driver.execute(_TYPE_NAMES, [[each.type_code for each in columns]])
    types = {oid: (name, is_list) for oid, name, is_list in found}
    fields, cells = zip(*(_field(each, *types[each.type_code]) for each in columns), strict=True)
    longest, has_nan = 0, False
    try:
        with driver.cursor().copy(f"COPY (SELECT {edge}, {', '.join(cells)} {rows}) TO STDOUT"):
            for block in _blocks(driver.pgconn):
                longest = max(longest, file.write(block))
                has_nan = has_nan or b"NaN" in block
    except KeyboardInterrupt:
        source.invalidate()  # A rollback may fail now, and its error would hide the interruption.
        raise
    return [replace(each, may_be_nan=has_nan) for each in fields], longest


def _blocks(libpq: PGconn) -> Iterator[bytearray]:
    """The whole rows that have arrived, time after time. psycopg's own loop takes twice as long for a row."""
    from psycopg import errors, pq

    with DefaultSelector() as arrivals:
        arrivals.register(libpq.socket, EVENT_READ)
        while True:
            block = bytearray()
            while (found := libpq.get_copy_data(1))[0] > 0:
                block += found[1]
            yield block
            if found[0]:
                break
            # Waiting here, and not in libpq, lets Ctrl-C through.
            arrivals.select()
            libpq.consume_input()
    for result in list(iter(libpq.get_result, None)):
        if result.status != pq.ExecStatus.COMMAND_OK:
            raise errors.error_from_result(result)


def _field(column: Any, type: str, is_list: bool) -> tuple[Field, str]:
    """A column's field, and the SQL that gives its cells."""
    cell, ours = identifier(column.name), _TYPES.get(type, "VARCHAR")
    if type == "money":
        cell += "::numeric" + "[]" * is_list
    if type == "numeric" and 0 <= (column.scale or 0) <= (column.precision or -1) <= DECIMAL_DIGITS:
        ours = f"DECIMAL({column.precision}, {column.scale or 0})"
    return Field(column.name, ours, is_list), f"to_json({cell}::text[])" if is_list else cell
