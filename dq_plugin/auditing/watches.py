"""Make a checks file's watches, update all others too, and accept the changes that reviewers have cleared."""

from collections.abc import Iterator, Sequence

from duckdb import DuckDBPyConnection

from dq_plugin.auditing import privacy
from dq_plugin.auditing.checks import WatchSection
from dq_plugin.auditing.results import Result
from dq_plugin.db.quoting import literal
from dq_plugin.monitoring.watching.registry import load_watch, table_watches


def refresh_watches(
    con: DuckDBPyConnection, sections: Sequence[WatchSection], writable: bool
) -> Iterator[Result]:
    """Gives a result for each watch that stays behind."""
    named = {each.name.lower(): each for each in sections}
    names = {each.name.lower(): each.name for each in sections} | {
        x.name.lower(): x.name for x in table_watches(con)
    }
    for key, name in names.items():
        if not writable:
            yield Result(
                f"refresh of {name}", "warn", "warn", message="skipped, as the database is open read-only"
            )
            continue
        try:
            _refresh(con, name, named.get(key))
        except Exception as error:  # Whatever went wrong there, the checks' results are still wanted.
            yield Result(f"refresh of {name}", "error", message=privacy.message(error))


def _refresh(con: DuckDBPyConnection, name: str, section: WatchSection | None) -> None:
    from dq_plugin.monitoring.watching.api import accept_where, update, watch

    if section is None:
        update(con, load_watch(con, name))
    elif watch(con, section.table, name=name, **section.settings).flags:
        cleared = "SELECT key FROM dq_verdicts WHERE verdict = 'cleared' AND check_name = "
        cleared += literal(section.check.name)
        accept_where(
            con, load_watch(con, name), f"to_json([label, column_name, metric])::VARCHAR IN ({cleared})"
        )
