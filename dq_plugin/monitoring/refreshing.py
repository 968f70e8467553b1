"""Score the points that have arrived since the last refresh."""

from dataclasses import dataclass, replace

from duckdb import DuckDBPyConnection

from dq_plugin import catalog
from dq_plugin.catalog.connection import ensure_enabled
from dq_plugin.db.connections import require_writable
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import DataError, ModelError
from dq_plugin.db.transactions import transaction
from dq_plugin.db.wording import counted, listed
from dq_plugin.monitoring.calendars import Ints
from dq_plugin.monitoring.engine import Engine
from dq_plugin.monitoring.grid import Key
from dq_plugin.monitoring.incremental import Watch, engine_for, score_unsettled
from dq_plugin.monitoring.source import Source, by_series, days, fetch, observations, threads
from dq_plugin.monitoring.span import ALWAYS, FEW_DAYS, Span, find_span
from dq_plugin.monitoring.store import Store, by_key
from dq_plugin.monitoring.watching.api import update
from dq_plugin.monitoring.watching.registry import find_watch, table_watches
from dq_plugin.monitoring.watching.summary import Watched


@dataclass(frozen=True)
class Refreshed:
    """What a refresh did.

    Attributes:
        points: How many got a new or revised verdict.
        flags: How many of those are flagged.
        ignored: How many of the table's rows are dated far from the others, and so were left out.
        warning: Names their times, and counts the vanished series. An audit shows it, so it names none.
        vanished: The series that have lost all their rows, as text.
    """

    name: str
    points: int
    flags: int
    ignored: int = 0
    warning: str | None = None
    vanished: tuple[Key, ...] = ()

    def __str__(self) -> str:
        done = f"Refreshed {self.name}: {counted(self.points, 'point')} scored, {self.flags:,} flagged."
        names = listed(key for key in self.vanished if key is not None)
        return " ".join(filter(None, [done, self.warning, names and f"Vanished: {names}."]))


@with_default_settings
def refresh(con: DuckDBPyConnection, name: str, *, full: bool = False) -> Refreshed | Watched:
    """Add a monitor's new points to `NAME_scored`, or a watch's new batches to `NAME_changes`.

    Late, changed and deleted rows give the same results as if the table had always had its current content.
    Rows dated far from the others are ignored, and reported. A series that has disappeared is also reported,
    and its results are kept.

    Args:
        name: A model trained with `Monitor`, or a watch.
        full: Evaluate every point or batch again, even if no row has changed.
    """
    if found := find_watch(ensure_enabled(con), name):
        return update(con, found, full=full)
    model = catalog.load(con, name)
    if model.kind != "series":
        raise ModelError(
            f'Model "{model.name}" is not a monitor. Its view is always current, with no refresh.'
        )
    return catch_up(con, model, full=full)


def refresh_all(con: DuckDBPyConnection, *, full: bool = False) -> list[Refreshed | Watched]:
    """Refresh every active monitor and every watch."""
    models, watches = catalog.active_models(ensure_enabled(con), "series"), table_watches(con)
    if not (models or watches):
        raise ModelError("There is not a monitor or watch to refresh. Make one with dq watch or dq train.")
    return [*(catch_up(con, x, full=full) for x in models), *(update(con, x, full=full) for x in watches)]


@with_default_settings
def catch_up(con: DuckDBPyConnection, model: catalog.Model, *, full: bool = False) -> Refreshed:
    """Bring a version's results up to date, on a connection that is enabled already."""
    require_writable(con)
    settings, store = model.settings, Store(con, model.name, model.version)
    with transaction(con):
        source = Source.find(con, model.source, settings["time"], settings["series"], settings["target"])
        if source.is_zoned != (settings["timezone"] is not None):
            raise DataError(f'time "{source.time}" has gained or lost its zone. Train "{model.name}" again.')
        table, blank = days(con, source.timed())
        if not len(table.number) + len(blank.number):
            return Refreshed(model.name, 0, 0)
        engine = engine_for(settings, catalog.load_graph(con, model))
        span, watches = find_span(table, blank, store.days(), store.marks()), store.watches(engine.plan)
        cleared = store.cleared(model.name, source)
        for key, watch in watches.items():
            if full or watch.cleared != cleared.get(key):
                watches[key] = replace(watch, cleared=cleared.get(key), state=None)
        fragments = {"rows": source.select(), **vars(span)}
        found = con.execute(store.query("vanished", **fragments)).fetchall()
        kept, dropped = _sort_vanished(found, watches, span.last)
        with by_key(con, "_dq_vanished", dict.fromkeys(kept)):
            rows = store.query("readable", **fragments)
            points, flags = _score(con, engine, store, watches, rows, span)
        store.save_marks(span.marks)
    warnings = [span.warning(is_zoned=source.is_zoned)]
    if kept:
        warnings.append(
            f"No value is left in {len(kept):,} series, whose results stay. "
            "Load the rows again, or train again to retire a series."
        )
    if dropped:
        warnings.append(f"No value is left in {len(dropped):,} new series, whose results are dropped.")
    warning = " ".join(filter(None, warnings)) or None
    return Refreshed(model.name, points, flags, int(span.ignored.rows.sum()), warning, (*kept, *dropped))


def _sort_vanished(
    found: list[tuple[Key, int, int]], watches: dict[Key, Watch], last: int
) -> tuple[list[Key], list[Key]]:
    """The series that go on as if they had stopped, and those so new that their names may have been wrong."""
    kept, dropped = [], []
    for key, first, day_count in found:
        if first <= last and (watches[key].is_trained or day_count >= FEW_DAYS):
            kept.append(key)
        elif day_count > 1:  # A name that was seen on one day only is a slip that has been corrected.
            dropped.append(key)
    return kept, dropped


def _score(
    con: DuckDBPyConnection, engine: Engine, store: Store, stored: dict[Key, Watch], select: str, span: Span
) -> tuple[int, int]:
    """Take each series on from its state, or from its first row if the rows behind it have changed."""
    with by_key(con, "_dq_watch", {key: watch.settled for key, watch in stored.items()}):
        checksums = dict(con.execute(store.query("checksums", rows=select)).fetchall())
    watches = {
        key: watch if watch.holds(engine.state_version, checksums.get(key, 0), span.last) else watch.reset()
        for key, watch in stored.items()
    }
    # A series that has no rows and nothing to stand in for them keeps only what training gave it.
    gone = {key: watch for key, watch in watches.items() if key not in checksums and stored[key].digest}
    starts = {key: watch.since for key, watch in watches.items()}
    since = min(starts.get(key) or ALWAYS for key in checksums | gone)
    with by_key(con, "_dq_watch", starts):
        table = fetch(con, store.query("unsettled", rows=select, since=since))

    rows = {
        key: span.once(own, watches[key].plan) if key in watches else own
        for key, own in observations(table).items()
    }
    changed, results = score_unsettled(engine, watches, rows, span.last, threads(con))
    times, sums = by_series(table, "time"), by_series(table, "checksum")
    for key in changed.keys() & times:
        before, after = (_sum_settled(each.get(key), times[key], sums[key]) for each in (watches, changed))
        changed[key] = replace(changed[key], checksum=changed[key].checksum + after - before)

    settled = {key: watches[key].slot if key in watches else None for key in changed | gone}
    added = store.save_points(results, settled, since)
    store.save_watches(changed | {key: watch for key, watch in gone.items() if watch.is_trained}, gone)
    return added


def _sum_settled(watch: Watch | None, times: Ints, checksums: Ints) -> int:
    return 0 if watch is None or watch.settled is None else int(checksums[times <= watch.settled].sum())
