"""The command that stores a model which was trained elsewhere."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

import dq_plugin as dq
from dq_plugin.cli.common import Database, column_list, opened
from dq_plugin.cli.models import Activate, Features, ModelName, Table, Threshold


def register(
    db: Database,
    name: ModelName,
    file: Annotated[Path, Argument(metavar="FILE", help="The ONNX file.")],
    table: Table,
    features: Features = None,
    threshold: Threshold = None,
    activate: Activate = True,
) -> None:
    """Make an ONNX file a model, after checking it on rows of the table."""
    with opened(db) as con:
        columns = column_list(features) or None
        model = dq.register(
            con, name, file, table=table, features=columns, threshold=threshold, activate=activate
        )
    typer.echo(model.summary_)
