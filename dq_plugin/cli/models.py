"""The commands that make and manage models."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import dq_plugin as dq
from dq_plugin.cli.common import CONFIG, WAIT, Database, Wait, column_list, existing, opened
from dq_plugin.cli.methods import METHODS, configured
from dq_plugin.cli.progress import step
from dq_plugin.db.errors import SettingError

ModelName = Annotated[str, Argument(metavar="NAME", help="The model's name.")]
Table = Annotated[str, Option(metavar="NAME", help="The table or view.")]
Features = Annotated[
    list[str] | None, Option(metavar="COLUMNS", help="The columns that the model reads, such as age,income.")
]
Where = Annotated[
    str | None, Option(metavar="SQL", help="Learn only from the rows that meet this condition.")
]
Threshold = Annotated[float | None, Option(metavar="SCORE", help="The score from which dq_flag is true.")]
Activate = Annotated[bool, Option(help="Make the new version the active one.")]


def train(
    db: Database,
    name: ModelName,
    method: Annotated[str, Option(metavar="NAME", help=f"One of {', '.join(METHODS)}.")],
    table: Table,
    target: Annotated[
        str | None, Option(metavar="SQL", help="A column or expression that is true for the bad outcome.")
    ] = None,
    features: Features = None,
    exclude: Annotated[list[str] | None, Option(metavar="COLUMNS", help="Columns to leave out.")] = None,
    categorical: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Numeric columns that hold codes.")
    ] = None,
    where: Where = None,
    weight: Annotated[
        str | None, Option(metavar="SQL", help="A column or expression with sample weights.")
    ] = None,
    threshold: Threshold = None,
    time: Annotated[str | None, Option(metavar="COLUMN", help="For a monitor: the time column.")] = None,
    series: Annotated[
        str | None, Option(metavar="COLUMN", help="For a monitor: the column that names each series.")
    ] = None,
    setting: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="NAME=VALUE", help="A setting of the method, in JSON or as text. Repeatable."
        ),
    ] = None,
    activate: Activate = True,
) -> None:
    """Train a model on a table, and store it as a new version."""
    with opened(db) as con:
        model = dq.train(
            con,
            name,
            configured(method, setting or (), threshold=threshold, time=time, series=series),
            table,
            target=target,
            features=column_list(features) or None,
            exclude=column_list(exclude),
            categorical=column_list(categorical),
            where=where,
            weight=weight,
            activate=activate,
            progress=step,
        )
    typer.echo(model.summary_)


def learn(
    db: Database,
    name: ModelName,
    table: Annotated[str, Argument(metavar="TABLE", help="The corrected rows, or the new cases.")],
    where: Where = None,
    activate: Activate = True,
) -> None:
    """Improve a scan with a table of corrected rows.

    If NAME is a Bayes model, the table's rows are added to it as new cases.
    """
    with opened(db) as con:
        step("Learning")
        learned = dq.learn(con, name, table, where=where, activate=activate)
    typer.echo(getattr(learned, "summary_", learned))


def activate(
    db: Database,
    name: ModelName,
    version: Annotated[int, Argument(metavar="VERSION", help="The version's number.")],
    alias: Annotated[
        str | None, Option(metavar="NAME", help="Give the version this second name, and keep the active one.")
    ] = None,
) -> None:
    """Choose which version of a model SQL calls."""
    with opened(db) as con:
        dq.activate(con, name, version, alias=alias)
    typer.echo(f"{name} version {version} is {f'now called {alias}' if alias else 'active'}.")


def export(
    db: Database,
    name: ModelName,
    file: Annotated[Path, Argument(metavar="FILE", help="The ONNX file to write.")],
    version: Annotated[int | None, Option(metavar="N", help="The version. Default: the active one.")] = None,
) -> None:
    """Write a model as an ONNX file.

    The file runs in onnxruntime. The output says which columns' values are stored in it.
    """
    from dq_plugin.catalog.exporting import described

    with opened(db, read_only=True) as con:
        held = dq.export(con, name, file, version=version)
    typer.echo(f"Wrote {file}.\n{described(held)}")


def refresh(
    db: Database,
    name: Annotated[
        str | None, Argument(metavar="NAME", help="The monitor or watch. Default: all of them.")
    ] = None,
    full: Annotated[
        bool, Option("--full", help="Recompute all results, even if no row has changed.")
    ] = False,
    wait: Wait = WAIT,
) -> None:
    """Update watches and monitors with the new rows of their tables."""
    from dq_plugin.monitoring.refreshing import refresh_all

    with opened(db, wait=wait) as con:
        step("Checking the new rows")
        done = refresh_all(con, full=full) if name is None else [dq.refresh(con, name, full=full)]
    for each in done:
        typer.echo(each)


def uninstall(
    db: Database, yes: Annotated[bool, Option("--yes", "-y", help="Do not ask for confirmation.")] = False
) -> None:
    """Remove the plugin from a database.

    This deletes its macros, models, audit history and verdicts. Your own tables, views and macros are kept.
    """
    from dq_plugin.catalog.install import tables_that_stay
    from dq_plugin.db.connections import open_database

    lost = "models, audit history and verdicts, and the means to withdraw batches"
    question = f"Remove the plugin from {existing(db)}, with all its {lost}?"
    step("")
    try:
        agreed = yes or typer.confirm(question)
    except typer.Abort:
        agreed = False
    if not agreed:
        raise SettingError("Nothing was removed. To go ahead without the question, pass --yes.")
    step("Removing the plugin")
    with open_database(db, config=CONFIG, wait=WAIT) as con:
        staying = sorted(each.name for each in tables_that_stay(con))
        typer.echo(f"Removed {len(dq.uninstall(con))} objects.")
    if staying:
        typer.echo(f"The held and quarantined rows stay, in {', '.join(staying)}.")
