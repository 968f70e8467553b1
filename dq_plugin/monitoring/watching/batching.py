"""Say which of a table's rows are a batch, and count them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from dq_plugin.db.columns import Columns
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.fetching import column_types, row
from dq_plugin.db.parsers import DAY_FIRST, MONTH_FIRST, Parser, parsers
from dq_plugin.db.quoting import literal, literals
from dq_plugin.db.sqlfiles import query
from dq_plugin.db.types import is_moment, is_number, is_text
from dq_plugin.monitoring.calendars import DAY
from dq_plugin.monitoring.watching.periods import Periods, choose_periods
from dq_plugin.monitoring.watching.registry import Watch
from dq_plugin.monitoring.watching.store import Batch

MOST_BATCHES = 2000
"""A new watch starts so many batches back, which is over five years of days."""
_MOST_VALUES = 200_000
"""Twenty years of hours. A column with more values names rows, not batches."""
_MOSTLY = 0.9
"""Text is read as times if this share of it is, and whole numbers count up if this share of them is there."""
_COUNTS = re.compile(r"U?(TINY|SMALL)INT|U?INTEGER|BIGINT")
_READ_ROWS = 10_000
"""So many rows show how dates are written."""
_READINGS = {
    "%Y%m%d": Parser("dates", r"(19|20)\d{6}", "try_strptime($cell, '%Y%m%d')"),
    **{x.convention: x for x in parsers() if x.convention and x.kind == "dates"},
}
"""The ways to write a date that a cast does not read: a warehouse's key, and the day or month first."""


@dataclass(frozen=True)
class Found:
    """A batch that has rows: its `key` and extremes as SQL gives them, and its `latest` time."""

    key: int | str
    rows: int
    low: str
    high: str
    latest: int | None


@dataclass(frozen=True)
class Census:
    """The batches by position, the `extent` of those that are watched, and the rows that are in none."""

    found: dict[int, Found]
    extent: range
    undated: int
    total: int

    @property
    def rows(self) -> dict[int, int]:
        return {position: each.rows for position, each in self.found.items()}


class Batching:
    """A batch is a period of time, or else a value of `by`. Each has a position, which orders them."""

    def __init__(self, con: DuckDBPyConnection, watch: Watch) -> None:
        self._con, self._watch = con, watch
        columns = Columns(con, watch.source.replace('"', ""), watch.source)
        self.types = columns.types
        self._by, self.reads = columns.expression("by", watch.by or "")
        (self._type,) = column_types(con, f"(SELECT {self._by} FROM {watch.source})").values()
        self.is_column = not self._by.startswith("(")

    @property
    def periods(self) -> Periods | None:
        state = self._watch.state
        return Periods(state.grain, state.shift, state.holidays) if state.grain else None

    @property
    def origin(self) -> str | None:
        """SQL for a row's time in seconds, as a date column of the same type gives it."""
        return f"epoch({self._by if is_moment(self._type) else self._moment})" if self.periods else None

    def choose(self) -> None:
        """Decide how batches are cut, and keep that in the watch's state."""
        watch, state = self._watch, self._watch.state
        if watch.every != "value" and self._find_times():
            select = (
                f"SELECT {Periods('day').sql(self._moment)} AS day, count(*) FROM {watch.source} GROUP BY 1"
            )
            days = dict(self._con.execute(f"FROM ({select}) WHERE day IS NOT NULL").fetchall())
            chosen = choose_periods(days, watch.every, may_merge=self.is_column)
            state.grain, state.shift = chosen.grain, chosen.shift
            given = watch.holidays or _guess_holidays(days, chosen)
            state.holidays = None if given == "none" else given
            state.batch_type = "TIMESTAMP" if chosen.grain == "hour" else "DATE"
        elif watch.every in (None, "value"):
            is_plain = is_number(self._type) or self._type in ("DATE", "TIMESTAMP")
            state.grain, state.batch_type = None, self._type if is_plain else "VARCHAR"
        else:
            raise SettingError(
                f'by "{watch.by}" holds no dates or times, so each value is a batch. Leave out --every.'
            )

    def census(self, stored: Mapping[int, Batch]) -> Census:
        periods, watch = self.periods, self._watch
        if periods and not (is_moment(self._type) or is_text(self._type) or watch.state.reading):
            raise DataError(
                f'by "{watch.by}" no longer holds dates or times. Watch the table by another column.'
            )
        moment = self._moment if periods else "NULL::TIMESTAMP"
        statement = query(
            "watching/census",
            key=self._key,
            by=self._by,
            moment=moment,
            source=watch.source,
            most=_MOST_VALUES,
        )
        counted = [Found(*each) for each in self._con.execute(statement).fetchall()]
        total, keyed = sum(x.rows for x in counted), [x for x in counted if x.key is not None]
        if not periods and (len(counted) == _MOST_VALUES or MOST_BATCHES < total < 2 * len(counted)):
            raise DataError(
                f'by "{watch.by}" differs from row to row. Name a date, or a column that names a batch.'
            )
        found = self._positions(keyed, stored)
        extent = range(min(found, default=0), max(found, default=-1) + 1)
        if periods and found:
            extent = periods.extent({position: each.rows for position, each in found.items()})
        found = {position: found[position] for position in sorted(found) if position in extent}
        census = Census(found, extent, total - sum(each.rows for each in found.values()), total)
        return replace(census, extent=extent[-MOST_BATCHES:]) if self.counts_up(census) else census

    def counts_up(self, census: Census) -> bool:
        """Whether each position stands for a batch, so that one without rows is missing."""
        span = census.extent.stop - census.extent.start
        return bool(self.periods or (_COUNTS.fullmatch(self._type) and len(census.found) >= _MOSTLY * span))

    def label(self, position: int, census: Census) -> str:
        found = census.found.get(position)
        return self.periods.label(position) if self.periods else str(found.key if found else position)

    def rows(self, census: Census, positions: Collection[int]) -> str:
        """What follows FROM for the rows of some batches, each with its batch's `_dq_slot`."""
        positions = [each for each in positions if each in census.found]
        found = [census.found[each] for each in positions]
        keys = f"SELECT unnest({literals(x.key for x in found)}) AS _dq_key, "
        keys += f"unnest({literals(positions)}) AS _dq_slot"
        ends = f"{literals(end for x in found for end in (x.low, x.high))}::{self._type}[]"
        near = f"FROM {self._watch.source} WHERE {self._by} BETWEEN list_min({ends}) AND list_max({ends})"
        alias = f"SELECT *, {self._key} AS _dq_key, {self.origin or 'NULL'} AS _dq_time"
        return f"(FROM ({alias} {near}) JOIN ({keys}) USING (_dq_key))"

    @property
    def _key(self) -> str:
        if self.periods:
            return self.periods.sql(self._moment)
        if _COUNTS.fullmatch(self._type):
            return self._by
        zoned = self._type == "TIMESTAMP WITH TIME ZONE"
        return f"{self._moment if zoned else self._by}::VARCHAR"

    @property
    def _moment(self) -> str:
        return self._read(self._watch.state.reading)

    def _read(self, reading: str | None) -> str:
        """SQL for `by` as a TIMESTAMP on the watch's wall clock."""
        if reading and not is_moment(self._type):
            parser, cell = _READINGS[reading], f"{self._by}::VARCHAR"
            return f"(CASE WHEN {parser.fits(cell)} THEN {parser.value(cell)} END)::TIMESTAMP"
        zone = literal(self._watch.state.zone)
        local = f"timezone({zone}, {self._by})" if re.search("ZONE|TZ", self._type) else self._by
        return f"try_cast({local} AS TIMESTAMP)"

    def _find_times(self) -> bool:
        """Whether `by` holds dates or times. The way to read them goes into the watch's state."""
        if not (is_text(self._type) or _COUNTS.fullmatch(self._type)):
            return is_moment(self._type)
        watch, readings = self._watch, [None, *_READINGS]
        counts = ", ".join(f"count({self._read(x)})" for x in readings)
        sample = f"(FROM {watch.source} WHERE {self._by} IS NOT NULL) "
        sample += f"USING SAMPLE reservoir({_READ_ROWS} ROWS) REPEATABLE (0)"
        filled, *times = row(self._con, f"SELECT count(*), {counts} FROM {sample}")
        best = [x for x, n in zip(readings, times, strict=True) if n == max(times) >= _MOSTLY * filled > 0]
        if {DAY_FIRST, MONTH_FIRST} <= set(best):
            raise SettingError(
                f'by "{watch.by}" could have the day or the month first. '
                f"Say which, as in --by \"strptime({watch.by}, '{MONTH_FIRST}')\"."
            )
        watch.state.reading = best[0] if best else None
        return bool(best)

    def _positions(self, found: Collection[Found], stored: Mapping[int, Batch]) -> dict[int, Found]:
        """Names need not sort, so they take their places as they arrive. Those of one update are sorted."""
        if all(isinstance(each.key, int) for each in found):
            return {int(each.key): each for each in found}
        known, first = {each.label: each.position for each in stored.values()}, max(stored, default=0) + 1
        new = sorted((str(x.key) for x in found if x.key not in known), key=self._order)
        known |= {label: position for position, label in enumerate(new, first)}
        return {known[str(each.key)]: each for each in found}

    def _order(self, label: str) -> Any:
        if is_number(self._type):
            return float(label)
        return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d{1,99})", label))]


def _guess_holidays(days: Mapping[int, int], periods: Periods) -> str | None:
    """`days` has the rows by days since 1970."""
    if not days or periods.step > DAY:
        return None
    from dq_plugin.monitoring.countries import guess_holidays
    from dq_plugin.monitoring.grid import Grid, Points

    slots = np.array(Periods("day").extent(days)[-MOST_BATCHES:])
    rows = np.array([days.get(x, 0) for x in slots.tolist()], float)
    return guess_holidays([(Grid(DAY, 0, None), Points(slots, slots * DAY, rows))])
