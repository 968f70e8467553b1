"""Bring monitors and watches up to date before an audit, and make those watches that its file names."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from duckdb import DuckDBPyConnection

from dq_plugin import catalog
from dq_plugin.auditing import privacy
from dq_plugin.auditing.checks import WatchSection
from dq_plugin.auditing.results import Result
from dq_plugin.db.quoting import literal
from dq_plugin.monitoring.watching.registry import load_watch, table_watches


def refresh_all(
    con: DuckDBPyConnection, sections: Sequence[WatchSection], writable: bool
) -> Iterator[Result]:
    """Gives a result for each that stays behind or ignores rows."""
    for name, refresh in _refreshes(con, sections):
        try:
            warning = refresh() if writable else "skipped, as the database is open read-only"
        except Exception as error:  # Whatever went wrong there, the checks' results are still wanted.
            yield Result(f"refresh of {name}", "error", message=privacy.message(error))
        else:
            if warning:
                yield Result(f"refresh of {name}", "warn", "warn", message=warning)


def _refreshes(
    con: DuckDBPyConnection, sections: Sequence[WatchSection]
) -> Iterator[tuple[str, Callable[[], str | None]]]:
    """Each one's name, and the work, which may give a warning."""
    for model in catalog.active_models(con, "series"):
        yield model.name, partial(_refresh_monitor, con, model)
    named = {each.name.lower(): each for each in sections}
    names = {name.lower(): name for name in [x.name for x in sections] + [x.name for x in table_watches(con)]}
    for key, name in names.items():
        yield name, partial(_refresh_watch, con, name, named.get(key))


def _refresh_monitor(con: DuckDBPyConnection, model: catalog.Model) -> str | None:
    from dq_plugin.monitoring.refreshing import catch_up

    return catch_up(con, model).warning


def _refresh_watch(con: DuckDBPyConnection, name: str, section: WatchSection | None) -> None:
    """It also accepts the changes that reviewers have cleared."""
    from dq_plugin.monitoring.watching.api import accept_where, update, watch

    if section is None:
        update(con, load_watch(con, name))
    elif watch(con, section.table, name=name, **section.settings).flags:
        cleared = "SELECT key FROM dq_verdicts WHERE verdict = 'cleared' AND check_name = "
        cleared += literal(section.check.name)
        accept_where(
            con, load_watch(con, name), f"to_json([label, column_name, metric])::VARCHAR IN ({cleared})"
        )
