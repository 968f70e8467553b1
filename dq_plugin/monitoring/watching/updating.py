"""Bring a watch up to date. Only the column that names the batches is read in full."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import chain, islice

from duckdb import DuckDBPyConnection

from dq_plugin.db.fetching import value
from dq_plugin.db.quoting import literal, literals
from dq_plugin.monitoring.watching import standing
from dq_plugin.monitoring.watching.batching import Batching
from dq_plugin.monitoring.watching.columns import Column, first_date, follow
from dq_plugin.monitoring.watching.drifting import judge_drift
from dq_plugin.monitoring.watching.judging import FEWEST_BATCHES, Baseline, Change, judge
from dq_plugin.monitoring.watching.locating import Lead
from dq_plugin.monitoring.watching.measuring import SAMPLE, WHOLE, Tallies, Tally, measure, row_hash
from dq_plugin.monitoring.watching.notes import add_segments, annotate, main_changes
from dq_plugin.monitoring.watching.registry import Watch, register
from dq_plugin.monitoring.watching.retention import Retention
from dq_plugin.monitoring.watching.schedule import Schedule
from dq_plugin.monitoring.watching.shortfalls import judge_shortfall
from dq_plugin.monitoring.watching.store import Batch, Incidents, Judged, Store

RECENT = 7
"""So many of the newest batches, and all flagged ones, are checked for rows that were changed in place."""
_CELLS_AT_ONCE = 4_000_000
"""Batches are measured together up to so many sampled cells, which bounds the memory."""


class Update:
    """One update of a watch, within the caller's transaction."""

    def __init__(
        self, con: DuckDBPyConnection, watch: Watch, *, is_new: bool, now: datetime | None = None
    ) -> None:
        self._con, self._watch, self._state, self._is_new = con, watch, watch.state, is_new
        self._batching, self._store = Batching(con, watch), Store(con, watch)
        self._stored = {} if is_new else self._store.batches()
        self._flagged = self._store.flagged() if self._stored else defaultdict(dict)
        if self._stored:
            self._count()
        # A few batches may not have shown yet how often they come. What is left of them shows it less.
        if len(self._stored) <= FEWEST_BATCHES and not (self._stored and any(self._retention.changes(()))):
            self._cut()
            self._count()
        clock = "now()" if now is None else f"{literal(now.isoformat())}::TIMESTAMPTZ"
        time = value(con, f"SELECT epoch_us(timezone({literal(self._state.zone)}, {clock}))")
        self._schedule = Schedule(watch, self._batching, self._census, self._stored, time)
        self._leads: list[Lead] = []
        self._types = {
            name: each
            for name, each in self._batching.types.items()
            if name not in watch.exclude and not name.lower().startswith(("dq_", "_dq_"))
        }

    def run(self, *, full: bool = False, accepted: Mapping[int, Collection[str]] | None = None) -> int:
        """Judge what is new or changed, and give the number of those batches.

        Args:
            full: Read every batch again.
            accepted: For some batches, the columns whose changes are accepted from now on.
        """
        if not self._stored:
            self._state.trained_until = self._census.extent.stop - 1
        batches = self._batches(accepted or {}, full=full)
        changed = [x for x in batches.values() if full or x != self._stored.get(x.position)]
        judged = self._judge(batches, {each.position for each in changed}, self._measure(changed, full=full))
        self._judge_standing()
        register(self._con, self._watch)
        return judged

    def accept_standing(self, changes: Collection[tuple[str, str | None]]) -> None:
        """Take the freshness, undated or lost rows, or a column's type for normal, by metric and column."""
        census, state = self._census, self._state
        for metric, column in changes:
            if metric == "undated":
                state.undated = census.undated / max(census.total - census.undated, 1)
            elif metric == "freshness":
                state.delay = self._schedule.age
            elif metric == "history":
                self._retention.accept()
            elif column in self._schema:
                state.schema[column] = self._schema[column]
            elif column:
                del state.schema[column]

    @property
    def _schema(self) -> dict[str, str]:
        return {name: standing.plain_type(each) for name, each in self._types.items()}

    def _count(self) -> None:
        self._census = self._batching.census(self._stored)
        self._retention = Retention(self._state, self._batching, self._census)
        self._retention.note(self._stored, self._rows_flagged)

    def _cut(self) -> None:
        before = self._state.grain, self._state.shift, self._state.batch_type
        self._batching.choose()
        if self._is_new or before != (self._state.grain, self._state.shift, self._state.batch_type):
            self._store.create()
            self._store.delete("true")
            self._stored, self._state.lost, self._state.purged = {}, {}, None
            self._flagged.clear()

    def _batches(self, accepted: Mapping[int, Collection[str]], *, full: bool) -> dict[int, Batch]:
        """The batches as they are now. Results stay for the oldest, whose rows may be deleted by design."""
        census, stored, positions = self._census, self._stored, self._schedule.positions
        if not positions:
            return {}
        first, rows, due = positions[0], census.rows, set(positions)
        gone = [x for x in stored if x not in due and (x > first or full or x in self._flagged)]
        if gone:
            self._store.delete(f"position IN {literals(gone)}")
        if (
            not full
            and first in stored
            and first not in self._flagged
            and rows.get(first, 0) < stored[first].rows
        ):
            positions = positions[1:]
        batches = {}
        for x in positions:
            batch = stored.get(x) or Batch(x, self._batching.label(x, census), 0)
            batches[x] = replace(
                batch,
                rows=rows.get(x, 0),
                is_finished=x not in self._schedule.unfinished,
                accepted=sorted({*batch.accepted, *accepted.get(x, ())}),
            )
        watched = {*positions[-RECENT:], *self._flagged}
        if read := [
            x
            for x, batch in batches.items()
            if batch.rows and (full or x in watched or x not in stored or batch.rows != stored[x].rows)
        ]:
            select = f"SELECT _dq_slot, sum({row_hash(self._types)})::VARCHAR "
            select += f"FROM {self._batching.rows(census, read)}"
            for x, checksum in self._con.execute(f"{select} GROUP BY 1").fetchall():
                batches[x].checksum = checksum
        return batches

    def _measure(self, changed: Collection[Batch], *, full: bool) -> dict[int, Tallies]:
        """The tallies of the batches whose rows have changed."""
        batching, state = self._batching, self._state
        tallies = {x.position: {WHOLE: Tally(x.position, 0)} for x in changed if not x.rows}
        read = [
            x
            for x in changed
            if x.rows
            and (
                full
                or not (old := self._stored.get(x.position))
                or (old.rows, old.checksum) != (x.rows, x.checksum)
            )
        ]
        if not read:
            return tallies
        # A column that only names the batch cannot change within it.
        types = {name: each for name, each in self._types.items() if [name] != batching.reads or state.grain}
        rows = batching.rows(self._census, [x.position for x in read])
        state.columns = follow(self._con, rows, types, state.columns)
        first = first_date(state.columns)
        origin = "_dq_time" if state.grain else first.seconds if first else None
        for part in _parts(read, len(types)):
            rows = batching.rows(self._census, part)
            tallies |= measure(self._con, rows, "_dq_slot", list(state.columns.values()), origin)
        return tallies

    def _judge(self, batches: Mapping[int, Batch], changed: set[int], measured: Mapping[int, Tallies]) -> int:
        """Judge the changed batches in order, and those whose baseline a new verdict changes."""
        window, flagged = self._schedule.memory, self._flagged
        results: list[Judged] = []
        baseline: defaultdict[str, list[Tally]] | None = None
        earlier: list[Batch] = []
        again_until, count = None, 0
        first = min(batches, default=0)
        since = {name: at for at, x in self._stored.items() if at < first for name in x.accepted}
        for turn, (position, batch) in enumerate(batches.items()):
            since |= dict.fromkeys(batch.accepted, position)
            is_affected = again_until is not None and (turn <= again_until or position in flagged)
            if position in changed or is_affected:
                if baseline is None:
                    self._save(results)
                    baseline = self._store.baseline(position, window)
                tallies = measured.get(position) or self._store.tallies(position)
                result = self._judge_batch(batch, tallies, baseline, self._ongoing(earlier), since)
                results.append(result)
                for name in result.joining:
                    baseline[name] = [*baseline[name][1 - window :], tallies[name]]
                if position not in self._stored or result.incidents != flagged.get(position, {}):
                    again_until = turn + window
                flagged[position], count = result.incidents, count + 1
            else:
                baseline = None
            earlier.append(batch)
        self._save(results)
        return count

    def _ongoing(self, earlier: Sequence[Batch]) -> Incidents:
        """The incidents that the next batch may continue.

        While its column stays flagged, a metric may pause for a few batches, as a fault's side effects do.
        """
        ongoing: Incidents = {}
        names = {WHOLE, *self._state.columns}
        for batch in chain(earlier[-1:], islice((x for x in reversed(earlier) if x.rows), RECENT)):
            found = self._flagged.get(batch.position, {})
            if batch.rows:
                names &= {name for name, _ in found}
            ongoing = {key: at for key, at in found.items() if key[0] in names} | ongoing
        return ongoing

    def _judge_batch(
        self,
        batch: Batch,
        tallies: Tallies,
        history: Baseline,
        ongoing: Incidents,
        since: Mapping[str, int],
    ) -> Judged:
        position, columns = batch.position, self._columns
        baseline = {name: each[-self._schedule.window :] for name, each in history.items()}
        occasion = self._schedule.occasion(position, self._rows_flagged)
        changes = judge(columns, baseline, tallies, occasion)
        rows_change = next(x for x in changes if x.metric == "rows")
        if not (occasion.may_be_short or occasion.may_differ):
            judge_drift(changes, history, tallies, occasion, since)
            if counts := self._schedule.counts(position, since.get(WHOLE)):
                judge_shortfall(rows_change, counts, self._rows_flagged, occasion)
        if position == self._schedule.cut_short and not occasion.may_be_short:
            rows_change.cause = f"Its rows end early in the {self._state.grain}, and no more have come"
        flagged = [each for each in changes if each.is_flagged]
        annotate(flagged, columns, tallies, self._origin)
        for each in flagged:
            each.incident = ongoing.get((each.column or WHOLE, each.metric), position)
        # Rows are read where an incident begins and where it stands, however long it has lasted.
        is_recent = position in self._schedule.positions[-RECENT:]
        if batch.rows and (is_recent or any(each.incident == position for each in flagged)):
            self._leads += [(each, baseline, tallies) for each in main_changes(changes)]
        names = {each.column or WHOLE for each in flagged} - set(batch.accepted)
        for each in (x for x in flagged if (x.column or WHOLE) not in names):
            each.is_flagged, each.incident = False, None
        joins = batch.is_finished and not self._schedule.is_holiday(position)
        joining = [name for name in tallies if joins and name not in names]
        return Judged(batch, tallies, changes, joining)

    @property
    def _columns(self) -> dict[str, Column]:
        return {x: each for x, each in self._state.columns.items() if [x] != self._batching.reads}

    @property
    def _origin(self) -> str | None:
        """The column from which dates are counted."""
        first = first_date(self._state.columns)
        return " and ".join(self._batching.reads) if self._state.grain else first.name if first else None

    @property
    def _rows_flagged(self) -> set[int]:
        return {position for position, found in self._flagged.items() if any(x == WHOLE for x, _ in found)}

    def _save(self, results: list[Judged]) -> None:
        if results:
            rows = partial(self._batching.rows, self._census)
            add_segments(self._con, rows, self._leads, self._columns, self._origin)
            self._leads.clear()
            self._store.delete(f"position IN {literals(each.batch.position for each in results)}")
            self._store.add(results)
            results.clear()

    def _judge_standing(self) -> None:
        census, state, schedule = self._census, self._state, self._schedule
        newest = schedule.positions[-1] if schedule.positions else max(self._stored, default=0)
        if not self._stored:
            state.schema = self._schema
            self.accept_standing([("undated", None)])
        changes = list(standing.schema(state.schema, self._schema))
        if census.found:
            changes += self._retention.changes(self._rows_flagged)
            changes += [*self._freshness(newest), standing.undated(self._watch, census)]
        elif self._stored:
            changes.append(standing.emptied(census))
        self._store.set_standing(newest, changes)

    def _freshness(self, newest: int) -> Iterator[Change]:
        state, schedule, periods = self._state, self._schedule, self._schedule.periods
        if not periods:
            return
        step = periods.step / 1e6
        if not self._stored:
            # A table that ended longer ago than it lasted is an archive, until it grows again.
            state.delay = None if schedule.age > step * len(self._census.extent) else 0
        elif newest > max(self._stored):
            state.delay = schedule.age if state.delay is None else min(state.delay, schedule.age + step)
        if state.delay is not None:
            overdue = schedule.overdue(state.delay)
            baseline = self._store.baseline(newest + 1, schedule.window) if overdue else {}
            missing = [
                periods.label(x)
                for x in overdue
                if judge({}, baseline, {WHOLE: Tally(x, 0)}, schedule.occasion(x, self._rows_flagged))[
                    0
                ].is_flagged
            ]
            yield standing.freshness(missing)


def _parts(batches: Collection[Batch], width: int) -> Iterator[list[int]]:
    part: list[int] = []
    cells = 0
    for each in batches:
        if cells >= _CELLS_AT_ONCE:
            yield part
            part, cells = [], 0
        part.append(each.position)
        cells += min(each.rows, SAMPLE) * width
    yield part
