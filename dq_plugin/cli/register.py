"""The command that stores a model which was trained elsewhere."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import dq_plugin as dq
from dq_plugin.cli.common import Database, column_list, opened
from dq_plugin.cli.models import Activate, Features, ModelName, Table, Threshold
from dq_plugin.cli.progress import step
from dq_plugin.db.errors import SettingError


def register(
    db: Database,
    name: ModelName,
    file: Annotated[Path, Argument(metavar="FILE", help="A LightGBM, XGBoost or ONNX model file.")],
    table: Table,
    target: Annotated[
        str | None, Option(metavar="SQL", help="A column or expression that is true for the bad outcome.")
    ] = None,
    features: Features = None,
    categories: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN=LIST",
            help='A column\'s categories, if the file lacks them, such as grade=["A","B"].',
        ),
    ] = None,
    missing: Annotated[
        float | None,
        Option(
            metavar="VALUE", help="The value that meant missing when an XGBoost model was trained, or nan."
        ),
    ] = None,
    where: Annotated[
        str | None, Option(metavar="SQL", help="The condition that selects the rows it was trained on.")
    ] = None,
    threshold: Threshold = None,
    activate: Activate = True,
) -> None:
    """Import a LightGBM, XGBoost or ONNX model as a SQL function."""
    levels = dict(map(_levels, categories or ()))
    with opened(db) as con:
        step("Converting and comparing the model")
        model = dq.register(
            con,
            name,
            file,
            table=table,
            target=target,
            features=column_list(features) or None,
            categories=levels,
            missing=missing,
            where=where,
            threshold=threshold,
            activate=activate,
        )
    typer.echo(model.summary_)


def _levels(text: str) -> tuple[str, list[Any]]:
    column, _, levels = text.partition("=[")
    try:
        return column, json.loads(f"[{levels}")
    except ValueError:
        raise SettingError(f'--categories takes a JSON list, as in grade=["A","B"], not {text}') from None
