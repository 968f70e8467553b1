"""Fetch from another database what a table still lacks.

Each table or query of a source has its own mark. An extract that does not go on from its mark, after a new
`--since`, a withdrawal or the loss of a column, may meet rows that came before. Those are known by their
values, and left out.
"""

from dataclasses import replace

from duckdb import DuckDBPyConnection

from dq_plugin.db import sqlfiles
from dq_plugin.db.fetching import column_types
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.transactions import transaction
from dq_plugin.ingesting import arrivals, ledger
from dq_plugin.ingesting.arrivals import Arrival
from dq_plugin.ingesting.ledger import Details
from dq_plugin.ingesting.targets import Target, quoted
from dq_plugin.ingesting.terms import Terms
from dq_plugin.loading.extracts import Extract, fetched
from dq_plugin.loading.watermarks import Mark


class Extraction:
    """One run's read of a source.

    Attributes:
        mark: How far it has been read, if it has. A held batch counts, as its rows are kept.
        goes_on: Whether this run starts at that mark.
    """

    def __init__(self, con: DuckDBPyConnection, target: Target, source: Extract) -> None:
        self._con, self._target, self._source = con, target, source
        self._owed: list[int] = []
        self.mark: Mark | None = None
        self.goes_on = False
        if source.watermark and (last := ledger.latest(con, target.name, marked(source.origin))):
            self.mark = Mark.read(last.mark)
            self.goes_on = self.mark.leads_to(source.watermark, source.since)

    def stage(self, terms: Terms, batch_id: int) -> tuple[Arrival, Details]:
        con, source, start = self._con, self._source, self._start()
        notes = []
        if self.goes_on and source.since is not None:
            notes.append("An earlier run had this --since, so this one went on from the watermark.")
        with fetched(con, source, str(start) if start else None) as rows:
            select = rows.select
            given = set(map(str.lower, column_types(con, f"({select})")))
            # The mark knows the rows at its edge by all the columns that they had.
            goes_on = self.goes_on and start and given >= set(map(str.lower, start.hashed))
            if source.watermark and not goes_on and self._target.types:
                # An update is also meant to fill in the columns that older rows lack.
                names = self._target.types if terms.update else self._lasting_columns()
                select = self._unknown(select, [name for name in names if name.lower() in given])
                notes += ["Any rows that came before were left out."] * (not self._target.is_empty(con))
            # The source's types matter only to a table that is made from them.
            notes += rows.notes * self._target.is_empty(con)
            arrival = arrivals.from_select(con, select, terms.options, notes)
        # With a watermark every row is new, even if equal ones came before.
        digest = arrival.digest(con, salt=str(batch_id) if source.watermark else None)
        return arrival, Details(digest, rows.mark, origin=source.origin, is_owed=bool(self._owed))

    def settle(self) -> None:
        """Call it once the batch is stored. A kill before that only makes the next run read more."""
        for batch_id in self._owed:
            batch, details = ledger.read(self._con, batch_id)
            with transaction(self._con):
                ledger.write(self._con, batch, replace(details, is_owed=False))

    def _start(self) -> Mark | None:
        """The mark, put back to the start of the earliest withdrawn batch that is still to come again."""
        if not (self.mark and self.goes_on):
            return self.mark
        owed = f"status = 'withdrawn' AND {_of(self._source.origin)} AND (rest ->> 'is_owed') = 'true'"
        for batch_id in ledger.find(self._con, self._target.name, owed)[-1:]:
            self._owed, self.goes_on = [batch_id], False
            earlier = Mark.read(ledger.read(self._con, batch_id)[1].mark)
            if earlier.column == self.mark.column:
                return replace(self.mark, last=earlier.first, digests="")
        return self.mark

    def _lasting_columns(self) -> list[str]:
        """The table's columns that no batch has added or lacked. In others, a NULL may stand for a value."""
        names = list(self._target.types)
        for columns, added in ledger.layouts(self._con, self._target.name):
            names = [name for name in names if name in columns and name not in added]
        # Without the watermark, a new row could be taken for an old one that was not fetched.
        return [
            x for x in self._target.types if x in names or x.lower() == str(self._source.watermark).lower()
        ]

    def _unknown(self, select: str, names: list[str]) -> str:
        """A query for those rows that are not in the table, and were not kept out of it either."""
        con, target = self._con, self._target
        if not names:
            return select
        cells = ", ".join(
            f"try_cast({x} AS {target.types[n]}) AS {x}" for n in names for x in [identifier(n)]
        )
        kept = [target.quarantine, *map(target.held, ledger.find(con, target.name, "status = 'held'"))]
        tables = [target.sql, *(target.beside(name) for name in kept if target.has(con, name))]
        whole = [x for x in tables if set(map(str.lower, names)) <= set(map(str.lower, column_types(con, x)))]
        return sqlfiles.query(
            "ingesting/unknown_rows",
            rows=select,
            known=" UNION ALL ".join(f"SELECT {cells} FROM {each}" for each in whole),
            typed=", ".join(f"try_cast({identifier(x)} AS {target.types[x]})" for x in names),
            names=quoted(names),
        )


def with_usual_watermark(con: DuckDBPyConnection, target: Target, source: Extract) -> Extract:
    """A night on which the watermark was not named must not bring all the rows again."""
    last = None if source.watermark else ledger.latest(con, target.name, marked(source.origin))
    return replace(source, watermark=Mark.read(last.mark).column) if last else source


def marked(origin: str | None) -> str:
    """A condition for the batches that tell how far a source has been read."""
    return f"status <> 'withdrawn' AND mark IS NOT NULL AND {_of(origin)}"


def _of(origin: str | None) -> str:
    return f"(rest ->> 'origin') = {literal(origin)}"
