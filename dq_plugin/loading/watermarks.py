"""Fetch only the rows past a watermark, and lose or double none at its edge.

More rows may yet come with the last value, and a row with no value is never past it. So all those are fetched
again each time, and the mark has their digests, by which the ones that were seen before are dropped.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from duckdb import DuckDBPyConnection

from dq_plugin.db import sqlfiles
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.fetching import value
from dq_plugin.db.quoting import literal
from dq_plugin.db.urls import writer
from dq_plugin.loading.spools import EDGE, Field

if TYPE_CHECKING:
    from sqlalchemy import Connection

_ORDERED = re.compile(r"\w*INT(EGER)?|FLOAT|DOUBLE|DECIMAL.*|DATE|TIMESTAMP(TZ)?")


@dataclass(frozen=True)
class Mark:
    """How far a source was read. `digests` are of the `hashed` columns of each row at the edge.

    Attributes:
        first: Where the extract that left this mark began.
        since: The latest start that the user gave.
    """

    column: str
    last: str | float | None = None
    hashed: list[str] = field(default_factory=list)
    digests: str = ""
    first: str | float | None = None
    since: str | None = None

    @classmethod
    def read(cls, stored: str | None) -> Mark:
        return cls(**json.loads(stored or ""))

    def leads_to(self, column: str, since: object) -> bool:
        """Whether an extract goes on from here. A job may well give the same start each night."""
        return self.column.lower() == column.lower() and (since is None or str(since) == self.since)

    @classmethod
    def start(cls, column: str, since: object, stored: str | None) -> Mark:
        earlier = cls.read(stored) if stored else None
        if earlier and earlier.leads_to(column, since):
            return replace(earlier, column=column)
        if earlier and since is None:
            raise SettingError(
                f'The earlier batches had the watermark "{earlier.column}". '
                f'To change to "{column}", say where it starts with --since.'
            )
        if since is None:
            return cls(column)
        # The command line gives text, which SQLite would not compare as a number.
        is_number = re.fullmatch(r"-?(0|[1-9]\d{0,17}|\d{1,9}\.\d{1,6})", str(since))
        return cls(column, json.loads(str(since)) if is_number else str(since), since=str(since))

    def __str__(self) -> str:
        return json.dumps(vars(self))


class Watermark:
    """A mark's column in the source's SQL. `rows` is the FROM clause."""

    def __init__(self, source: Connection, rows: str, mark: Mark) -> None:
        self._source, self._mark, self._dialect = source, mark, writer(source)
        self._key = self._ranked(f"dq_source.{self._dialect.identifier_preparer.quote(mark.column)}")
        if self._dialect.name == "sqlite" and mark.last is not None:
            self._require_comparable(rows, mark.last)
        self.rows = f"{rows} WHERE {self._reaches(mark.last)}"
        self.last = self._highest()
        if _is_future(self.last):
            # One mistyped year must not hide all the rows that follow it.
            self.last = self._highest(f" AND {self._key} <= {self._constant(str(datetime.now(UTC)))}")
        self.edge = f"CASE WHEN {self._reaches(self.last)} THEN 1 ELSE 0 END"

    def _highest(self, condition: str = "") -> str | float | None:
        # As text, PostgreSQL's value comes back as exactly the same, in whatever type.
        highest = f"max({self._key}){'::text' * (self._dialect.name == 'postgresql')}"
        found = self._source.exec_driver_sql(f"SELECT {highest} {self.rows}{condition}").scalar()
        return self._mark.last if found is None else found if isinstance(found, int | float) else str(found)

    def _reaches(self, last: str | float | None) -> str:
        """A row that cannot be compared counts too."""
        if last is None:
            return "1 = 1"
        return f"({self._key} >= {self._constant(last)} OR {self._key} IS NULL)"

    def _require_comparable(self, rows: str, last: str | float) -> None:
        """SQLite ranks every number below every text, where other databases refuse to compare them."""
        bound = self._constant(last)
        differs = f"(typeof({self._key}) = 'text') <> (typeof({bound}) = 'text') AND {self._key} NOT NULL"
        if self._source.exec_driver_sql(
            f"SELECT {bound} IS NULL OR EXISTS (SELECT 1 {rows} WHERE {differs})"
        ).scalar():
            raise DataError(
                f'The watermark "{self._mark.column}" cannot be compared with {last!r}. '
                "Both must be numbers, or both ISO dates."
            )

    def _constant(self, given: Any) -> str:
        import sqlalchemy

        text = sqlalchemy.literal(given).compile(
            dialect=self._dialect, compile_kwargs={"literal_binds": True}
        )
        return self._ranked(str(text))

    def _ranked(self, cell: str) -> str:
        """SQLite's times are text, with a T or a space and any offset, which does not sort by time."""
        if self._dialect.name != "sqlite":
            return cell
        return f"CASE typeof({cell}) WHEN 'text' THEN strftime('%Y-%m-%d %H:%M:%f', {cell}) ELSE {cell} END"


def require_ordered(con: DuckDBPyConnection, rows: str, column: Field) -> None:
    """Text does not sort as it grows: 10 comes before 9."""
    is_ordered = _ORDERED.fullmatch(column.type) and not column.is_list
    if not is_ordered and value(con, f"SELECT count({column.cell}) FROM {rows}"):
        raise DataError(f'The watermark "{column.name}" must hold only numbers, or only dates and times.')


def unseen(
    con: DuckDBPyConnection, rows: str, fields: Sequence[Field], mark: Mark, last: str | float | None
) -> tuple[str, Mark]:
    """The spool's rows that are new since a mark, and the next mark.

    The fields must not be settled yet, as a row's digest would then depend on the other rows.
    """
    by_name = {each.name: each for each in fields}
    digests = value(con, f"SELECT string_agg({_digest(fields)}, ' ') FROM {rows} WHERE {EDGE} = '1'")
    following = Mark(mark.column, last, list(by_name), digests or "", first=mark.last, since=mark.since)
    # Without one of its columns a row cannot be recognised here. It comes again, rather than be lost.
    if not mark.digests or set(mark.hashed) - set(by_name):
        return rows, following
    digest = _digest([by_name[name] for name in mark.hashed])
    query = sqlfiles.query("loading/unseen_rows", rows=rows, digest=digest, seen=literal(mark.digests))
    return f"({query})", following


def _digest(fields: Sequence[Field]) -> str:
    """Of the text that the source gave, but for a moment, whose text depends on the session's time zone."""
    cells = [
        f"epoch_us({each.value})::VARCHAR" if each.type == "TIMESTAMPTZ" and not each.is_list else each.cell
        for each in fields
    ]
    return f"left(md5(to_json([{', '.join(cells)}])), 16)"


def _is_future(last: object) -> bool:
    if not re.match(r"\d{4,}-\d\d-|infinity", str(last)):
        return False
    try:
        return datetime.fromisoformat(str(last)).astimezone(UTC) > datetime.now(UTC)
    except (ValueError, OverflowError):
        return True
