"""The commands of a table that grows by batches."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import dq_plugin as dq
from dq_plugin.cli.audit import Var
from dq_plugin.cli.common import CONFIG, Database, Wait, assignments, column_list, command_line, opened
from dq_plugin.cli.progress import step
from dq_plugin.cli.reading import DateFormat, Decimal, Null, given, with_reading_options
from dq_plugin.db.errors import SettingError

BatchId = Annotated[int, Argument(metavar="BATCH", help="The batch's number: batch_id in dq_batches.")]
Checks = Annotated[Path | None, Option(metavar="FILE", help="The TOML file of checks and alerts.")]
NoChecks = Annotated[bool, Option("--no-checks", help="Also load the rows that fail a check.")]
Update = Annotated[bool, Option("--update", help="Replace existing rows that have the same key.")]
Types = Annotated[
    list[str] | None,
    Option(
        "--type",
        metavar="COLUMN=TYPE",
        help="Give a column this type, unless that would change a value. Repeatable.",
    ),
]


@with_reading_options()
def ingest(
    db: Annotated[Path, Argument(metavar="DB", help="The DuckDB file. It is created if it does not exist.")],
    table: Annotated[str, Argument(metavar="TABLE", help="The table. The first batch creates it.")],
    sources: Annotated[
        list[str], Argument(metavar="FILE...", help="The files, one batch each, or a database's URL.")
    ],
    key: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="The columns that identify a row, such as a,b.")
    ] = None,
    checks: Checks = None,
    no_checks: NoChecks = False,
    var: Var = None,
    update: Update = False,
    types: Types = None,
    max_share: Annotated[
        float, Option(metavar="SHARE", help="Hold a batch if more than this share of its rows fail.")
    ] = 0.05,
    wait: Wait = 60,
    **reading: Any,
) -> None:
    """Append files to a table, and keep bad rows and bad files out.

    Each file is a batch. A bad row goes to the table TABLE_quarantine. A batch that looks wrong as a whole is
    held outside the table, and the exit code is then 1. A batch that was loaded before is skipped.
    """
    from dq_plugin.ingesting import Offer
    from dq_plugin.loading.databases import write_database

    values, wanted = assignments("--var", var), assignments("--type", types)
    reading = given(reading)
    chosen = _chosen(checks, no_checks)
    offer = Offer.of(table, sources, column_list(key), chosen, values, update, wanted, max_share, **reading)
    if not db.exists():
        write_database(db, lambda con: None, CONFIG, wait)
    is_held = False
    with opened(db, wait=wait) as con:
        step("Reading and checking a batch")
        # A large batch then goes straight into the file, and is not written to the log as well.
        con.execute("SET checkpoint_threshold = '1MB'")
        for batch in offer.make(con):
            _print(batch, db)
            is_held |= batch.status == "held"
    raise typer.Exit(int(is_held))


def release(
    db: Database,
    batch: BatchId,
    add_columns: Annotated[
        bool, Option("--add-columns", help="Add the batch's new columns to the table.")
    ] = False,
    update: Update = False,
    types: Types = None,
    checks: Checks = None,
    no_checks: NoChecks = False,
    var: Var = None,
    decimal: Decimal = None,
    date_format: DateFormat = None,
    null: Null = None,
    wait: Wait = 60,
) -> None:
    """Load a held batch, or quarantined rows that you have corrected."""
    chosen = _chosen(checks, no_checks)
    with opened(db, wait=wait) as con:
        step("Checking the batch")
        released = dq.release(
            con,
            batch,
            add_columns=add_columns,
            update=update,
            types=assignments("--type", types),
            checks=chosen,
            vars=assignments("--var", var),
            decimal=decimal,
            date_format=date_format,
            null=null or None,
        )
    _print(released, db)


def withdraw(
    db: Database,
    batch: BatchId,
    force: Annotated[
        bool, Option("--force", help="Go on even if some of the batch's rows cannot be found.")
    ] = False,
    wait: Wait = 60,
) -> None:
    """Undo a batch: remove its rows, and restore those it replaced."""
    with opened(db, wait=wait) as con:
        step("Taking the batch out")
        _print(dq.withdraw(con, batch, force=force), db)


def _chosen(checks: Path | None, no_checks: bool) -> Path | Literal[False] | None:
    if checks and no_checks:
        raise SettingError("Give --checks or --no-checks, and not both.")
    return False if no_checks else checks


def _print(batch: object, db: Path) -> None:
    typer.echo(re.sub(r"dq (release|withdraw|sql) DB", lambda found: command_line(found[1], db), str(batch)))
