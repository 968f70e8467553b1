"""The commands that make and manage models."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import dq_plugin as dq
from dq_plugin.cli.common import CONFIG, WAIT, Database, Wait, column_list, existing, opened, progress
from dq_plugin.cli.methods import METHODS, configured
from dq_plugin.db.errors import SettingError

ModelName = Annotated[str, Argument(metavar="NAME", help="The model's name.")]
Table = Annotated[str, Option(help="The table or view.")]
Features = Annotated[list[str] | None, Option(help="The columns to read, such as age,income.")]
Where = Annotated[str | None, Option(help="An SQL condition that picks the rows to learn from.")]
Threshold = Annotated[float | None, Option(help="The score from which dq_flag is true.")]
Activate = Annotated[bool, Option(help="Switch the model's functions and views to this version.")]


def train(
    db: Database,
    name: ModelName,
    method: Annotated[str, Option(help=f"One of {', '.join(METHODS)}.")],
    table: Table,
    target: Annotated[str | None, Option(help="A column or SQL expression, true for bad.")] = None,
    features: Features = None,
    exclude: Annotated[list[str] | None, Option(help="Columns to leave out.")] = None,
    categorical: Annotated[list[str] | None, Option(help="Number columns that hold codes.")] = None,
    where: Where = None,
    weight: Annotated[str | None, Option(help="A column or SQL expression for sample weights.")] = None,
    threshold: Threshold = None,
    time: Annotated[str | None, Option(help="A monitor's time column.")] = None,
    series: Annotated[str | None, Option(help="A monitor's series column.")] = None,
    setting: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any setting of the method, in JSON or as text."),
    ] = None,
    activate: Activate = True,
) -> None:
    """Train a model on a table, and store it as a new version."""
    with opened(db) as con, progress() as step:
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
    """Teach a scan from corrected rows, or add new cases to a Bayes model."""
    with opened(db) as con:
        learned = dq.learn(con, name, table, where=where, activate=activate)
    typer.echo(getattr(learned, "summary_", learned))


def activate(
    db: Database,
    name: ModelName,
    version: Annotated[int, Argument(metavar="VERSION")],
    alias: Annotated[
        str | None, Option(help="Make the version callable under this name. The model stays as it is.")
    ] = None,
) -> None:
    """Switch a model's functions and views to a stored version."""
    with opened(db) as con:
        dq.activate(con, name, version, alias=alias)
    typer.echo(f"{name} version {version} is {f'now called {alias}' if alias else 'active'}.")


def export(
    db: Database,
    name: ModelName,
    file: Annotated[Path, Argument(metavar="FILE", help="The ONNX file to write.")],
    version: Annotated[int | None, Option(help="A version other than the active one.")] = None,
) -> None:
    """Write a model as an ONNX file for onnxruntime, and say which columns' values it holds."""
    from dq_plugin.catalog.exporting import described

    with opened(db, read_only=True) as con:
        held = dq.export(con, name, file, version=version)
    typer.echo(f"Wrote {file}.\n{described(held)}")


def refresh(
    db: Database,
    name: Annotated[str | None, Argument(help="The monitor or watch. Default: all of them.")] = None,
    full: Annotated[
        bool, Option("--full", help="Judge everything again, even if no row has changed.")
    ] = False,
    wait: Wait = WAIT,
) -> None:
    """Judge the points that have reached a monitor's table, and the batches of a watch."""
    from dq_plugin.monitoring.refreshing import refresh_all

    with opened(db, wait=wait) as con:
        done = refresh_all(con, full=full) if name is None else [dq.refresh(con, name, full=full)]
    for each in done:
        typer.echo(each)


def uninstall(db: Database, yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False) -> None:
    """Remove the plugin's macros, models, audit history and verdicts. Your own objects stay."""
    from dq_plugin.catalog.install import tables_that_stay
    from dq_plugin.db.connections import open_database

    lost = "models, audit history and verdicts, and the means to withdraw batches"
    question = f"Remove the plugin from {existing(db)}, with all its {lost}?"
    try:
        agreed = yes or typer.confirm(question)
    except typer.Abort:
        agreed = False
    if not agreed:
        raise SettingError("Nothing was removed. To go ahead without the question, pass --yes.")
    with open_database(db, config=CONFIG, wait=WAIT) as con:
        staying = sorted(each.name for each in tables_that_stay(con))
        typer.echo(f"Removed {len(dq.uninstall(con))} objects.")
    if staying:
        typer.echo(f"The held and quarantined rows stay, in {', '.join(staying)}.")
