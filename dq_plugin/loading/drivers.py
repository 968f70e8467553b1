"""Spool a query through any database's driver. A column's type comes from its Python values."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import IO, TYPE_CHECKING, Any
from uuid import UUID

from dq_plugin.db.errors import DataError
from dq_plugin.loading.spools import ESCAPES, MAYBE_DATES, NULL, NUMBERS, Field

if TYPE_CHECKING:
    from sqlalchemy import Connection

_ROWS = 2048
"""Enough to spread the cost of a fetch, and few enough for rows that hold documents."""
_EXACT_IN_DOUBLE = 2**53
_ESCAPED = str.maketrans(ESCAPES | {"\\": r"\\"})
_TYPES: dict[type, tuple[str, Callable[[Any], str]]] = {
    bool: ("BOOLEAN", str),
    int: ("BIGINT", str),
    float: ("DOUBLE", repr),
    Decimal: (NUMBERS, "{:f}".format),
    str: ("VARCHAR", lambda x: x.translate(_ESCAPED)),
    date: ("DATE", str),
    datetime: ("TIMESTAMP", str),
    time: ("TIME", str),
    timedelta: ("INTERVAL", lambda x: f"{x // timedelta(microseconds=1)} microseconds"),
    UUID: ("UUID", str),
    type(None): ("", lambda x: NULL),
    **dict.fromkeys((bytes, bytearray, memoryview), ("BLOB", lambda x: r"\\x" + x.hex())),
    **dict.fromkeys((dict, list, tuple), ("JSON", lambda x: json.dumps(x, default=str).translate(_ESCAPED))),
}
"""Each with its DuckDB type, and its text in a spool."""
_ZONED = {"TIMESTAMP": "TIMESTAMPTZ", "TIME": "TIMETZ"}


class _Column:
    """Writes a column's values, and remembers what kinds it has met."""

    def __init__(self, name: str) -> None:
        self.name, self.largest, self.may_be_dates = name, 0, True
        self.types: set[str] = set()

    def texts(self, values: Sequence[Any]) -> list[str]:
        for kind in set(map(type, values)) - {type(None)}:
            if kind not in _TYPES:
                raise DataError(
                    f'Column "{self.name}" holds values of type {kind.__name__}. Cast it in --query.'
                )
            ours = _TYPES[kind][0]
            alike: list[Any] = [each for each in values if type(each) is kind]
            self.types |= {_ZONED[ours] if x.tzinfo else ours for x in alike} if ours in _ZONED else {ours}
            if kind is int:
                self.largest = max(self.largest, max(alike), -1 - min(alike))
            if kind is str and not re.match(r"\d{4}-", alike[0]):
                self.may_be_dates = False
        return [_TYPES[type(each)][1](each) for each in values]

    def field(self, declared: type | None, is_sqlite: bool) -> Field:
        types, said = self.types, _TYPES.get(declared or str, _TYPES[str])[0]
        if is_sqlite and said in ("DOUBLE", NUMBERS) and self.largest < _EXACT_IN_DOUBLE:
            # It stores 10.00 as a whole number, and tomorrow's 10.50 as a double.
            types = {"DOUBLE" if each == "BIGINT" else each for each in types or {"BIGINT"}}
        if types == {"BIGINT", "DOUBLE"} and self.largest < _EXACT_IN_DOUBLE:
            types = {"DOUBLE"}
        if types == {"BIGINT", NUMBERS} or (types == {"BIGINT"} and self.largest >= 2**63):
            types = {NUMBERS}
        if is_sqlite and types == {"VARCHAR"} and self.may_be_dates:
            types = {MAYBE_DATES}
        if len(types) > 1 and "BLOB" in types:
            raise DataError(f'Column "{self.name}" holds both bytes and other values. Cast it in --query.')
        if len(types) > 1:
            mixed = " and ".join(sorted(types))
            return Field(self.name, "").kept("VARCHAR", f"no other type holds all its {mixed} values exactly")
        return Field(self.name, next(iter(types), said))


def spool(
    source: Connection, edge: str, rows: str, file: IO[bytes], declared: Mapping[str, type]
) -> tuple[list[Field], int]:
    """As `postgres.spool`. `declared` has the Python types of a table's columns."""
    result = source.exec_driver_sql(
        f"SELECT {edge}, dq_source.* {rows}", execution_options={"stream_results": True}
    )
    columns, longest = [_Column(name) for name in result.keys()], 0  # noqa: SIM118 (it is no dict)
    for some in result.partitions(_ROWS):
        texts = [each.texts(values) for each, values in zip(columns, zip(*some, strict=True), strict=True)]
        for cells in zip(*texts, strict=True):
            longest = max(longest, file.write(("\t".join(cells) + "\n").encode()))
    return [
        each.field(declared.get(each.name), source.dialect.name == "sqlite") for each in columns[1:]
    ], longest
