"""Judge a batch before it enters its table, against the batches that were let in before it."""

from dataclasses import dataclass, replace

from duckdb import DuckDBPyConnection

from dq_plugin.db.fetching import column_types
from dq_plugin.db.quoting import identifier
from dq_plugin.db.transactions import transaction
from dq_plugin.monitoring.watching.columns import Column, first_date, follow
from dq_plugin.monitoring.watching.judging import WINDOW, Change, Occasion, judge
from dq_plugin.monitoring.watching.measuring import WHOLE, Tallies, Tally, measure
from dq_plugin.monitoring.watching.notes import add_segments, annotate, main_changes
from dq_plugin.monitoring.watching.registry import Watch, find_watch, register
from dq_plugin.monitoring.watching.store import Batch, Judged, Store

_NEXT = 2**62
"""Stands for the position of a batch that has none yet."""


@dataclass(frozen=True)
class Verdict:
    changes: list[Change]
    tallies: Tallies
    columns: dict[str, Column]

    @property
    def flagged(self) -> list[Change]:
        """The main flagged change of each column. Without any, the batch is like the earlier ones."""
        return main_changes(self.changes)


class Feed:
    """The accepted batches of a table, as the watch `TABLE_ingest`. It joins the caller's transaction."""

    def __init__(self, con: DuckDBPyConnection, table: str) -> None:
        stored = find_watch(con, f"{table}_ingest")
        self._watch = stored or Watch(f"{table}_ingest", identifier(table))
        self._con, self._store, self._is_stored = con, Store(con, self._watch), stored is not None

    def judge(self, rows: str, earlier: str | None = None) -> Verdict:
        """Judge the batch in `rows`, which is what follows FROM. Nothing is stored.

        Args:
            earlier: The same for the table's last rows, which show what is usual for each segment.
        """
        con = self._con
        columns = follow(con, rows, column_types(con, rows), self._watch.state.columns)
        origin = first_date(columns)
        measured = measure(con, rows, f"{_NEXT}", list(columns.values()), origin.seconds if origin else None)
        tallies = measured.get(_NEXT, {WHOLE: Tally(_NEXT, 0)})
        baseline = self._store.baseline(_NEXT, WINDOW) if self._is_stored else {}
        changes = judge(columns, baseline, tallies, Occasion())
        since = origin.name if origin else None
        annotate((x for x in changes if x.is_flagged), columns, tallies, since)
        leads = [(each, baseline, tallies) for each in main_changes(changes)]
        both = f"SELECT {_NEXT} AS _dq_slot, * FROM {rows}"
        if earlier and leads:
            both += f" UNION ALL BY NAME SELECT {baseline[WHOLE][-1].position} AS _dq_slot, * FROM {earlier}"
        add_segments(con, lambda _: f"({both})", leads, columns, since)
        return Verdict(changes, tallies, columns)

    def accept(self, batch_id: int, verdict: Verdict) -> None:
        """Add a batch to the baseline. If it was flagged, batches like it pass from now on."""
        tallies = {name: replace(each, position=batch_id) for name, each in verdict.tallies.items()}
        changes = [replace(each, is_flagged=False) for each in verdict.changes]
        batch = Batch(batch_id, str(batch_id), tallies[WHOLE].rows)
        with transaction(self._con):
            if not self._is_stored:
                self._store.create()
            if not self._is_stored or verdict.columns != self._watch.state.columns:
                self._watch.state.columns, self._is_stored = verdict.columns, True
                register(self._con, self._watch)
            self.forget(batch_id)
            self._store.add([Judged(batch, tallies, changes, tallies)])

    def forget(self, batch_id: int) -> None:
        """Take a batch out of the baseline, if it is there."""
        if self._is_stored:
            self._store.delete(f"position = {int(batch_id)}")
