"""The commands that turn a model's scores into decisions."""

from typing import Annotated

from typer import Argument, Option, echo

import dq_plugin as dq
from dq_plugin.cli.common import WAIT, Database, Wait, column_list, opened
from dq_plugin.cli.models import Activate, ModelName
from dq_plugin.cli.progress import step
from dq_plugin.db.errors import SettingError

Where = Annotated[str | None, Option(metavar="SQL", help="Use only the rows that meet this condition.")]


def calibrate(
    db: Database,
    name: ModelName,
    rate: Annotated[
        float | None, Option(metavar="P", help="The average probability to reach, such as 0.05.")
    ] = None,
    grades: Annotated[
        list[str] | None,
        Option(metavar="LIST", help="Each grade with its highest score, such as A=0.01,B=0.04,C=1."),
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="The table to average over. Default: the training rows.")
    ] = None,
    where: Where = None,
    weight: Annotated[
        str | None, Option(metavar="SQL", help="A column or expression with the rows' weights.")
    ] = None,
    threshold: Annotated[
        float | None,
        Option(
            metavar="SCORE", help="The new score from which dq_flag is true. Default: flag the same rows."
        ),
    ] = None,
    activate: Activate = True,
) -> None:
    """Adjust a model to a long-run default rate, and add grades.

    The result is stored as a new version of the model.
    """
    scale = _master_scale(column_list(grades)) if grades else None
    with opened(db) as con:
        step("Calibrating")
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
    into: Annotated[
        str, Option(metavar="LOG", help="The log: a table, or another database's SQLAlchemy URL.")
    ],
    key: Annotated[
        list[str], Option(metavar="COLUMNS", help="The columns that identify a row, such as a,b.")
    ],
    where: Where = None,
    inputs: Annotated[bool, Option("--inputs", help="Also log the values that the model read.")] = False,
    log_table: Annotated[
        str, Option(metavar="NAME", help="The log's table, if --into is a URL.")
    ] = "decisions",
    wait: Wait = WAIT,
) -> None:
    """Score new rows, and append the results to a log.

    Rows that the log already has for this model are skipped.
    """
    with opened(db, wait=wait) as con:
        step("Scoring")
        done = dq.score(
            con, name, table, into=into, key=column_list(key), where=where, inputs=inputs, log_table=log_table
        )
    echo(done)
