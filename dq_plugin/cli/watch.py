"""`dq watch`, `dq accept` and `dq unwatch`."""

from typing import Annotated

from typer import Argument, Option, echo

import dq_plugin as dq
from dq_plugin.cli.common import WAIT, Database, Wait, column_list, command_line, opened, progress
from dq_plugin.db.errors import SettingError
from dq_plugin.db.quoting import shown
from dq_plugin.db.wording import printable

Name = Annotated[str, Argument(metavar="NAME", help="The watch.")]


def watch(
    db: Database,
    table: Annotated[str, Argument(metavar="TABLE", help="A table or view.")],
    by: Annotated[str, Option(help="A date, time or batch column, or an SQL expression.")],
    name: Annotated[
        str | None, Option(help="What the results' names start with. Default: the table's.")
    ] = None,
    every: Annotated[
        str | None,
        Option(help="A batch: hour, day, week, month, quarter, year or value. Default: what fits the dates."),
    ] = None,
    holidays: Annotated[
        str | None, Option(help="A country whose public holidays may differ: US, DE-BY")
    ] = None,
    exclude: Annotated[list[str] | None, Option(help="Columns to leave out: a,b")] = None,
    unfinished: Annotated[
        int | None, Option(metavar="N", help="How many of the newest batches are still getting rows.")
    ] = None,
    wait: Wait = WAIT,
) -> None:
    """Say which batches of a table are unlike the ones before them.

    It watches the rows, freshness, duplicates and schema, and each column's NULLs, level, codes and shapes.
    dq refresh and every audit keep it up to date. The exit code is 0 whatever is found.
    """
    with opened(db, wait=wait) as con, progress() as step:
        step("Judging the batches")
        found = dq.watch(
            con,
            table,
            by=by,
            name=name,
            every=every,
            holidays=holidays,
            exclude=column_list(exclude),
            unfinished=unfinished,
        )
    echo(found)
    if found.incidents:
        query = f"SELECT batch, note FROM {shown(f'{found.name}_changes')} WHERE is_main"
        echo(f"\nTo see the changes of each batch:\n  {printable(command_line('sql', db, query))}")
        if first := max(reversed(found.incidents), key=lambda each: each.is_ongoing).first:
            command = command_line("accept", db, found.name, first)
            echo(f"If a change is real and right:\n  {printable(command)}")


def accept(
    db: Database,
    name: Name,
    batch: Annotated[str | None, Argument(metavar="BATCH", help="The batch, as NAME_changes has it.")] = None,
    column: Annotated[str | None, Option(help="Accept only this column's changes.")] = None,
    everything: Annotated[bool, Option("--all", help="Accept every flagged batch.")] = False,
    wait: Wait = WAIT,
) -> None:
    """Take a batch's flagged changes for real and right. Later batches like it then pass."""
    if everything == (batch is not None):
        raise SettingError("Name one batch, or give --all.")
    with opened(db, wait=wait) as con:
        echo(dq.accept(con, name, batch, column=column))


def unwatch(db: Database, name: Name, wait: Wait = WAIT) -> None:
    """Remove a watch and its results. The table stays."""
    with opened(db, wait=wait) as con:
        dq.unwatch(con, name)
    echo(printable(f"Removed the watch {name}."))
