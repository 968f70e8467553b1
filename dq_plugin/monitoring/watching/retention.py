"""Notice that earlier batches have shrunk or vanished, as when a load replaces its table."""

import math
from collections.abc import Collection, Iterator, Mapping

from dq_plugin.db.wording import counted
from dq_plugin.monitoring.watching.batching import Batching, Census
from dq_plugin.monitoring.watching.judging import Change
from dq_plugin.monitoring.watching.metrics import RATIO_MATTERS
from dq_plugin.monitoring.watching.registry import State
from dq_plugin.monitoring.watching.store import Batch

_REGROWN = 3
"""A table may double between two purges. At so many times the batches that it kept, it is not purged."""


class Retention:
    """What the table has lost. The state remembers it, as the stored batches follow the table."""

    def __init__(self, state: State, batching: Batching, census: Census) -> None:
        self._state, self._batching, self._census = state, batching, census

    def note(self, stored: Mapping[int, Batch], flagged: Collection[int]) -> None:
        """Deleting from a batch whose rows are `flagged` is a correction, and no loss."""
        state, rows = self._state, self._census.rows
        if len(rows) > _REGROWN * state.kept:
            state.kept = 0
        if 0 < state.kept <= RATIO_MATTERS * len(rows):
            state.purged = min(rows)
        for x, batch in stored.items():
            if (
                rows.get(x, 0) < batch.rows
                and x not in flagged
                and (state.purged is None or x > state.purged)
            ):
                state.lost.setdefault(batch.label, batch.rows)

    def accept(self) -> None:
        """From now on the oldest batches may be deleted, as long as about as many remain."""
        state, found = self._state, self._census.found
        state.lost, state.kept, state.purged = {}, len(found), min(found, default=None)

    def changes(self, flagged: Collection[int]) -> Iterator[Change]:
        """A batch whose rows are now `flagged` reports its own loss."""
        state, found = self._state, self._census.found
        if not state.lost:
            return
        told = {self._batching.label(x, self._census) for x in flagged}
        rows = {self._batching.label(x, self._census): each.rows for x, each in found.items()}
        state.lost = {x: had for x, had in state.lost.items() if rows.get(x, 0) < had and x not in told}
        if short := [x for x, had in state.lost.items() if _matters(had, rows.get(x, 0))]:
            had, has = sum(state.lost[x] for x in short), sum(rows.get(x, 0) for x in short)
            which = f"the batch {short[0]} has"
            if len(short) > 1:
                which = f"{len(short):,} batches, from {short[0]} on, have"
            note = f"{which} lost {had - has:,} of {counted(had, 'row')}"
            yield Change(None, "history", has, had, is_flagged=True, note=note)


def _matters(had: int, has: int) -> bool:
    """In a small batch, a row or two may be corrected away."""
    return had > RATIO_MATTERS * has + math.sqrt(has)
