"""Make a watch, update it, accept its changes, and remove it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime

from duckdb import DuckDBPyConnection

from dq_plugin.catalog.activation import check_wording
from dq_plugin.catalog.connection import ensure_enabled
from dq_plugin.db.columns import Columns
from dq_plugin.db.connections import require_writable
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.fetching import value
from dq_plugin.db.quoting import literal
from dq_plugin.db.relations import find_relation
from dq_plugin.db.transactions import transaction
from dq_plugin.monitoring.calendars import holidays_of
from dq_plugin.monitoring.watching.measuring import WHOLE
from dq_plugin.monitoring.watching.registry import SETTINGS, State, Watch, find_watch, load_watch, unregister
from dq_plugin.monitoring.watching.store import Store
from dq_plugin.monitoring.watching.summary import Watched, summarise
from dq_plugin.monitoring.watching.updating import Update
from dq_plugin.training.settings import check


@with_default_settings
def watch(
    con: DuckDBPyConnection,
    table: str,
    *,
    by: str,
    name: str | None = None,
    every: str | None = None,
    holidays: str | None = None,
    exclude: Sequence[str] = (),
    unfinished: int | None = None,
) -> Watched:
    """Compare each batch of a table with the batches before it, and store the results in `NAME_changes`.

    It watches the rows, freshness, duplicates and schema, and each column's NULLs, level, codes and shapes.
    `refresh` and every audit keep it up to date, as does another call. A call with different settings
    restarts it.

    Args:
        table: A table or view.
        by: A date, time or batch column, or an SQL expression.
        name: What the results' names start with. The default is the table's name.
        every: What a batch of dates or times is: an "hour", "day", "week", "month", "quarter" or "year", or
            each "value". The default is the shortest period, from a day on, that has enough rows.
        holidays: A country whose public holidays may differ, such as "US" or "DE-BY", or "none". By default
            it is guessed from the days with few rows that the table has when the watch is made.
        exclude: Columns to leave out. Those whose names start with `dq_` always are.
        unfinished: How many of the newest batches are still getting rows. By default, that is the newest if
            its period or its rows have not ended.
    """
    given = {
        "by": by,
        "every": every,
        "holidays": holidays,
        "exclude": exclude or None,
        "unfinished": unfinished,
    }
    check({key: each for key, each in given.items() if each is not None or key == "by"}, SETTINGS, "")
    if holidays and holidays != "none":
        holidays_of(holidays, date.today().year)
    require_writable(ensure_enabled(con))
    with transaction(con):
        relation = find_relation(con, table)
        check_wording(name := relation.name if name is None else name, "watch")
        earlier = find_watch(con, name)
        if earlier and (earlier.source != relation.sql or not earlier.by):
            raise SettingError(
                f'The watch "{earlier.name}" is of {earlier.source}. Give this one another --name.'
            )
        # A column that was left out may have been dropped since.
        names = [exclude] if isinstance(exclude, str) else exclude
        before = {each.lower(): each for each in (earlier.exclude if earlier else ())}
        columns = Columns(con, table, relation.sql)
        left_out = sorted({before.get(each.lower()) or columns.find(each) for each in names})
        wanted = Watch(
            earlier.name if earlier else name, relation.sql, by, every, holidays, left_out, unfinished
        )
        if earlier and earlier == wanted:
            return update(con, earlier)
        wanted = replace(wanted, state=State(zone=value(con, "SELECT current_setting('TimeZone')")))
        answers = {x.label: x.accepted for x in Store(con, earlier).batches().values()} if earlier else {}
        judged = Update(con, wanted, is_new=True).run()
        if earlier and (earlier.by, earlier.state.grain) == (by, wanted.state.grain):
            positions = {x.position: answers.get(x.label, ()) for x in Store(con, wanted).batches().values()}
            Update(con, wanted, is_new=False).run(accepted=positions)
        return summarise(con, wanted, judged)


@with_default_settings
def update(
    con: DuckDBPyConnection, found: Watch, *, full: bool = False, now: datetime | None = None
) -> Watched:
    """Judge a watch's new and changed batches, on a connection that is enabled already."""
    require_writable(con)
    with transaction(con):
        if not found.by:
            return summarise(con, found, 0)
        find_relation(con, found.source)
        return summarise(con, found, Update(con, found, is_new=False, now=now).run(full=full))


@with_default_settings
def accept(
    con: DuckDBPyConnection, name: str, batch: str | int | date | None = None, *, column: str | None = None
) -> Watched:
    """Mark a batch's flagged changes as legitimate, so that the batch joins the baseline.

    For a permanent change, accept its first batch. Similar later batches are then no longer flagged.

    Args:
        name: A watch.
        batch: The batch, as shown in `NAME_changes`. The default is every flagged batch.
        column: Accept only this column's changes.
    """
    require_writable(ensure_enabled(con))
    with transaction(con):
        found = load_watch(con, name)
        label, sql_type = literal(None if batch is None else str(batch)), found.state.batch_type
        condition = (
            "true" if batch is None else f"try_cast(label AS {sql_type}) = try_cast({label} AS {sql_type})"
        )
        condition += "" if column is None else f" AND lower(column_name) = lower({literal(column)})"
        if done := accept_where(con, found, condition):
            return done
        if batch is None and column is None:
            return summarise(con, found, 0)
        what = " and ".join(
            [f'batch "{batch}"'] * (batch is not None) + [f'column "{column}"'] * (column is not None)
        )
        raise DataError(
            f'The watch "{found.name}" has no flagged change in {what}. See {found.name}_incidents.'
        )


def accept_where(con: DuckDBPyConnection, found: Watch, condition: str) -> Watched | None:
    """Accept the flagged changes that meet a condition on `label`, `column_name` and `metric`, if any do."""
    tables = Store(con, found).tables
    changes = con.execute(
        f"SELECT position, column_name, metric, place < 0 FROM {tables['changes']} "
        f"LEFT JOIN {tables['batches']} USING (position) WHERE dq_flag AND {condition}"
    ).fetchall()
    if not changes:
        return None
    accepted = defaultdict(set)
    for position, column, _, is_standing in changes:
        if not is_standing:
            accepted[position].add(column or WHOLE)
    with transaction(con):
        work = Update(con, found, is_new=False)
        work.accept_standing([(metric, column) for _, column, metric, is_standing in changes if is_standing])
        return summarise(con, found, work.run(accepted=accepted))


@with_default_settings
def unwatch(con: DuckDBPyConnection, name: str) -> None:
    """Remove a watch and its results. The table stays."""
    require_writable(ensure_enabled(con))
    with transaction(con):
        found = load_watch(con, name)
        Store(con, found).drop()
        unregister(con, found)
