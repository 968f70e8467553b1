"""Read the time, series and value of a user's table."""

import re
from dataclasses import dataclass
from typing import Any, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from dq_plugin.db.columns import Columns
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.fetching import column_types, value
from dq_plugin.db.quoting import identifier
from dq_plugin.db.relations import Relation, find_relation
from dq_plugin.db.sqlfiles import query
from dq_plugin.graph.signature import feed_of
from dq_plugin.monitoring.grid import Key, Observations
from dq_plugin.monitoring.span import Days

MOST_SERIES = 10_000
_ZONED = "TIMESTAMP WITH TIME ZONE"
_TIME_TYPE = re.compile(f"DATE|TIMESTAMP(_[MN]?S)?|{_ZONED}")


@dataclass(frozen=True)
class Source:
    """A table's three checked columns. `time`, `series` and `value` are their names in the views."""

    relation: Relation
    columns: Columns
    time: str
    series: str | None
    value: str
    target: str

    @classmethod
    def find(cls, con: DuckDBPyConnection, table: str, time: str, series: str | None, target: str) -> Self:
        relation = find_relation(con, table)
        columns = Columns(con, relation.name, relation.sql)
        time, series = columns.find(time), None if series is None else columns.find(series)
        if not _TIME_TYPE.fullmatch(columns.types[time]):
            raise DataError(
                f'time "{time}" is {columns.types[time]}, not a date or timestamp. Cast it in a view.'
            )
        sql, read = columns.expression("target", target)
        kind = column_types(con, f"(SELECT {sql} AS value FROM {relation.sql})")["value"]
        if feed_of(kind) != "number":
            raise DataError(f'target "{target}" is {kind}, and a monitor watches a number. Cast or count it.')
        name = read[0] if read and sql == identifier(read[0]) else "value"
        if series in (time, name) or name == time:
            raise SettingError(
                f'time, series and target must be three different columns, unlike "{series or name}".'
            )
        return cls(relation, columns, time, series, name, sql)

    @property
    def is_zoned(self) -> bool:
        return self.columns.types[self.time] == _ZONED

    @property
    def cells(self) -> str:
        """The SQL for a row's series as text, its time in microseconds and its value."""
        series = "NULL" if self.series is None else identifier(self.series)
        return f"{series}::VARCHAR, epoch_us({identifier(self.time)}), {self.target}::DOUBLE"

    def zone(self, con: DuckDBPyConnection, given: str | None) -> str | None:
        """The zone whose wall clock the cycles follow, or None if the times are wall-clock times already."""
        if not self.is_zoned:
            if given is not None:
                raise SettingError(
                    f'timezone needs a TIMESTAMPTZ, and "{self.time}" has no zone. '
                    "Convert it with AT TIME ZONE in a view, or leave timezone out."
                )
            return None
        zone = given or value(con, "SELECT current_setting('TimeZone')")
        try:
            return ZoneInfo(zone).key
        except (ZoneInfoNotFoundError, ValueError, OSError) as error:
            raise SettingError(
                f'There is no time zone "{zone}". Give timezone a name like Europe/Berlin.'
            ) from error

    def timed(self, where: str = "true") -> str:
        """The SELECT for rows that have a time, with their `series`, `time` in microseconds and `value`."""
        rows = f"{self.relation.sql} WHERE {where} AND isfinite({identifier(self.time)})"
        return f"FROM (SELECT {self.cells} FROM {rows}) _dq_rows(series, time, value)"

    def select(self, where: str = "true") -> str:
        """Those of them that have a value too."""
        return f"{self.timed(where)} WHERE isfinite(value)"


def threads(con: DuckDBPyConnection) -> int:
    """As many as the user allows DuckDB."""
    return int(value(con, "SELECT current_setting('threads')"))


def days(con: DuckDBPyConnection, select: str) -> tuple[Days, Days]:
    """The days on which a SELECT has rows with a `value`, and those on which it has rows with none."""
    columns = con.sql(query("monitoring/days", rows=select)).fetchnumpy()
    has_value = columns.pop("has_value")
    return Days(**columns).part(has_value), Days(**columns).part(~has_value)


def fetch(con: DuckDBPyConnection, select: str) -> pa.Table:
    """The rows of a SELECT like `Source.select`'s, in order."""
    # By the key's bytes, as a collation could interleave two series.
    return con.sql(f"FROM ({select}) ORDER BY encode(series), time, value").to_arrow_table()


def observations(table: pa.Table) -> dict[Key, Observations]:
    values = by_series(table, "value")
    return {key: Observations(times, values[key]) for key, times in by_series(table, "time").items()}


def by_series(table: pa.Table, column: str) -> dict[Key, NDArray[Any]]:
    """A column of fetched rows."""
    if not len(table):
        return {}
    runs = pc.run_end_encode(table["series"].combine_chunks())
    if len(runs.values) > MOST_SERIES:
        raise DataError(
            f"The table has {len(runs.values):,} series, and a monitor takes {MOST_SERIES:,}. "
            "Check that series names a group and not a row, or split the table."
        )
    parts = np.split(table[column].to_numpy(), runs.run_ends.to_numpy()[:-1])
    return dict(zip(runs.values.to_pylist(), parts, strict=True))
