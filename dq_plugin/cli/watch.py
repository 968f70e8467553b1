"""`dq watch`, `dq accept` and `dq unwatch`."""

from typing import Annotated

from typer import Argument, Option, echo

import dq_plugin as dq
from dq_plugin.cli.common import WAIT, Database, Wait, column_list, command_line, opened
from dq_plugin.cli.progress import step
from dq_plugin.db.errors import SettingError
from dq_plugin.db.quoting import shown
from dq_plugin.db.wording import printable

Name = Annotated[str, Argument(metavar="NAME", help="The watch's name.")]


def watch(
    db: Database,
    table: Annotated[str, Argument(metavar="TABLE", help="A table or view.")],
    by: Annotated[str, Option(metavar="SQL", help="The column or expression with each row's date or batch.")],
    name: Annotated[
        str | None,
        Option(metavar="PREFIX", help="The prefix of the result views. Default: the table's name."),
    ] = None,
    every: Annotated[
        str | None,
        Option(
            metavar="PERIOD",
            help="A batch is one hour, day, week, month, quarter, year or value. Default: detect it.",
        ),
    ] = None,
    holidays: Annotated[
        str | None,
        Option(
            metavar="COUNTRY",
            help="Whose public holidays may differ: US, DE-BY or none. The default is a guess.",
        ),
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Columns to leave out, such as a,b.")
    ] = None,
    unfinished: Annotated[
        int | None, Option(metavar="N", help="How many of the newest batches are still incomplete.")
    ] = None,
    wait: Wait = WAIT,
) -> None:
    """Find the batches of a table that differ from the earlier ones.

    It compares the row count, freshness, duplicates and schema, and each column's NULLs, typical value, codes
    and text patterns. `dq refresh` and every audit update it. The exit code is 0 even if changes are found.
    """
    with opened(db, wait=wait) as con:
        step("Comparing the batches")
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
            echo(f"If a change is correct, accept it:\n  {printable(command)}")


def accept(
    db: Database,
    name: Name,
    batch: Annotated[
        str | None, Argument(metavar="BATCH", help="The batch, as shown in NAME_changes.")
    ] = None,
    column: Annotated[str | None, Option(metavar="NAME", help="Accept only this column's changes.")] = None,
    everything: Annotated[bool, Option("--all", help="Accept every flagged batch.")] = False,
    wait: Wait = WAIT,
) -> None:
    """Mark a change that a watch found as correct.

    Later batches with the same change are then not flagged.
    """
    if everything == (batch is not None):
        raise SettingError("Name one batch, or give --all.")
    with opened(db, wait=wait) as con:
        echo(dq.accept(con, name, batch, column=column))


def unwatch(db: Database, name: Name, wait: Wait = WAIT) -> None:
    """Remove a watch and its results, and keep the table."""
    with opened(db, wait=wait) as con:
        dq.unwatch(con, name)
    echo(printable(f"Removed the watch {name}."))
