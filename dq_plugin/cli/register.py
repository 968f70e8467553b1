"""The command that stores a model which was trained elsewhere."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import dq_plugin as dq
from dq_plugin.cli.common import Database, column_list, opened
from dq_plugin.cli.models import Activate, Features, ModelName, Table, Threshold
from dq_plugin.db.errors import SettingError


def register(
    db: Database,
    name: ModelName,
    file: Annotated[Path, Argument(metavar="FILE", help="A LightGBM, XGBoost or ONNX model file.")],
    table: Table,
    target: Annotated[str | None, Option(help="A column or SQL expression, true for bad.")] = None,
    features: Features = None,
    categories: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=LIST", help='Categories that the file lacks, such as grade=["A","B"].'),
    ] = None,
    missing: Annotated[
        float | None, Option(help="The value that an XGBoost model took for missing, or nan for none.")
    ] = None,
    where: Annotated[
        str | None, Option(help="An SQL condition that picks the rows it was fitted on.")
    ] = None,
    threshold: Threshold = None,
    activate: Activate = True,
) -> None:
    """Store a model that was trained elsewhere as a new version."""
    levels = dict(map(_levels, categories or ()))
    with opened(db) as con:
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
