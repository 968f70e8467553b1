"""Score the points that have arrived since the last refresh."""

from dataclasses import dataclass, fields, replace

from duckdb import DuckDBPyConnection

from dq_plugin import catalog
from dq_plugin.catalog.connection import enable
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import DataError, ModelError
from dq_plugin.db.transactions import transaction
from dq_plugin.db.wording import counted
from dq_plugin.monitoring.incremental import score_unsettled
from dq_plugin.monitoring.rules import Rules
from dq_plugin.monitoring.source import Source, fetch, threads
from dq_plugin.monitoring.store import Store

_ALWAYS = -(2**62)


@dataclass(frozen=True)
class Refreshed:
    """How many points got a new or revised verdict, and how many of those are flagged."""

    name: str
    points: int
    flags: int

    def __str__(self) -> str:
        return f"Refreshed {self.name}: {counted(self.points, 'point')} scored, {self.flags:,} flagged."


@with_default_settings
def refresh(con: DuckDBPyConnection, name: str, *, full: bool = False) -> Refreshed:
    """Score a monitor's new points, and add them to `NAME_scored`.

    Each series' last `late` points are read again, so a row that was late or has changed among them counts
    as if it had always been there.

    Args:
        name: A model trained with `Monitor`.
        full: Read the whole table again, to take in changes further back.
    """
    catalog.require_writable(enable(con))
    with transaction(con):
        model = catalog.load(con, name)
        if model.kind != "series":
            raise ModelError(
                f'Model "{model.name}" is no monitor. Its view is always current, with no refresh.'
            )
        return catch_up(con, model, full=full)


def refresh_all(con: DuckDBPyConnection, *, full: bool = False) -> list[Refreshed]:
    """Refresh every active monitor."""
    names = [model.name for model in catalog.active_models(enable(con)) if model.kind == "series"]
    if not names:
        raise ModelError("There is no monitor to refresh. Train one with dq train --method monitor.")
    return [refresh(con, name, full=full) for name in names]


def catch_up(con: DuckDBPyConnection, model: catalog.Model, *, full: bool) -> Refreshed:
    """Bring a version's results up to date, within the caller's transaction."""
    settings, store = model.settings, Store(con, model.name, model.version)
    source = Source.find(con, model.source, settings["time"], settings["series"], settings["target"])
    if source.is_zoned != (settings["timezone"] is not None):
        raise DataError(f'time "{source.time}" has gained or lost its zone. Train "{model.name}" again.')
    watches = store.watches()
    if full:
        watches = {
            key: replace(watch, slot=None, since=None, state=None, digest=None)
            for key, watch in watches.items()
        }
        store.save_watches(watches)
    since = min(_ALWAYS if watch.since is None else watch.since for watch in watches.values())
    recent = source.select("true" if since == _ALWAYS else source.not_before(since))
    rows = fetch(con, store.query("unsettled", rows=recent, since=since))
    if since != _ALWAYS and not rows.keys() <= watches.keys():
        # A series that is new may have come with its history.
        since = _ALWAYS
        rows = fetch(con, store.query("unsettled", rows=source.select(), since=since))
    rules = Rules(**{field.name: settings[field.name] for field in fields(Rules)})
    changed, results = score_unsettled(catalog.load_graph(con, model), rules, watches, rows, threads(con))
    settled = {key: watches[key].slot if key in watches else None for key in changed}
    added = store.save_points(results, settled, since)
    store.save_watches(changed)
    return Refreshed(model.name, *added)
