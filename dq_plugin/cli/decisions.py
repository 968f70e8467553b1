"""The commands that turn a model's scores into decisions."""

from typing import Annotated

from typer import Argument, Option, echo

import dq_plugin as dq
from dq_plugin.cli.common import WAIT, Database, Wait, column_list, opened, progress
from dq_plugin.cli.models import Activate, ModelName
from dq_plugin.db.errors import SettingError

Where = Annotated[str | None, Option(help="An SQL condition that picks the rows.")]


def calibrate(
    db: Database,
    name: ModelName,
    rate: Annotated[float | None, Option(help="The mean that the score is to have, such as 0.05.")] = None,
    grades: Annotated[
        list[str] | None, Option(help="Each grade with its highest score: A=0.01,B=0.04,C=1")
    ] = None,
    table: Annotated[str | None, Option(help="Where the mean is taken. Default: the training rows.")] = None,
    where: Where = None,
    weight: Annotated[str | None, Option(help="A column or SQL expression for those rows' weights.")] = None,
    threshold: Annotated[
        float | None, Option(help="The new score from which dq_flag is true. Default: the same rows.")
    ] = None,
    activate: Activate = True,
) -> None:
    """Move a model's probabilities to a long-run rate, and give them grades, as a new version."""
    scale = _master_scale(column_list(grades)) if grades else None
    with opened(db) as con:
        done = dq.calibrate(
            con,
            name,
            rate=rate,
            grades=scale,
            table=table,
            where=where,
            weight=weight,
            threshold=threshold,
            activate=activate,
        )
    echo(done.summary_)


def _master_scale(grades: list[str]) -> dict[str, float]:
    try:
        scale = {grade.strip(): float(bound) for grade, bound in (each.rsplit("=", 1) for each in grades)}
    except ValueError:
        scale = {}
    if len(scale) < len(grades):
        raise SettingError("Give each grade once, with its highest score: --grades A=0.01,B=0.04,C=1")
    return scale


def score(
    db: Database,
    name: ModelName,
    table: Annotated[str, Argument(metavar="TABLE", help="The table or view to score.")],
    into: Annotated[str, Option(help="The log: a table, or another database's SQLAlchemy URL.")],
    key: Annotated[list[str], Option(help="The columns that tell the rows apart: a,b")],
    where: Where = None,
    inputs: Annotated[bool, Option("--inputs", help="Also log the values that the model read.")] = False,
    log_table: Annotated[str, Option(help="The log's name at a URL.")] = "decisions",
    wait: Wait = WAIT,
) -> None:
    """Score the rows that a model has not scored yet, and append the results to a log."""
    with opened(db, wait=wait) as con, progress() as step:
        step("Scoring")
        done = dq.score(
            con, name, table, into=into, key=column_list(key), where=where, inputs=inputs, log_table=log_table
        )
    echo(done)
