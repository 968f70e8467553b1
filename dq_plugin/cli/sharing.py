"""The commands that make something for others to look at."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

import dq_plugin as dq
from dq_plugin.cli.common import WAIT, Database, Wait, column_list, opened
from dq_plugin.cli.progress import step

Rows = Annotated[
    int,
    Option(metavar="N", min=0, help="Show up to N records in the report for each problem, check and model."),
]


def report(
    db: Database,
    out: Annotated[Path, Argument(metavar="OUT.html", help="The page to write.")],
    rows: Rows = 0,
    model: Annotated[
        str | None, Option(metavar="NAME", help="Write this model's validation document instead.")
    ] = None,
    challenger: Annotated[str | None, Option(metavar="NAME", help="A model to compare it with.")] = None,
    time: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The date column, for the out-of-time test and results by period."),
    ] = None,
    group: Annotated[
        str | None,
        Option(metavar="COLUMN", help="A column or expression whose groups are tested for fairness."),
    ] = None,
    wait: Wait = WAIT,
) -> None:
    """Write an HTML report, or a model's validation document.

    The report shows what scans found, the checks with their history, and each model's plots.
    """
    with opened(db, read_only=True, wait=wait) as con:
        step("Writing the report")
        path = dq.report(con, out, rows=rows, model=model, challenger=challenger, time=time, group=group)
    holds = "records" if model is None else "the names of rare categories"
    echo(f"Wrote {path}{f', which contains {holds}' if rows else ''}.")


def publish(
    db: Database,
    snapshot: Annotated[Path, Argument(metavar="SNAPSHOT", help="The DuckDB file to write.")],
    only: Annotated[
        list[str] | None,
        Option(metavar="NAMES", help="Publish these tables and views, and nothing else. Repeatable."),
    ] = None,
    parquet: Annotated[
        bool, Option("--parquet", help="Keep the rows in Parquet files, for readers that stay connected.")
    ] = False,
    wait: Wait = WAIT,
) -> None:
    """Write a snapshot for BI tools, with scores stored as tables."""
    names = None if only is None else column_list(only)
    with opened(db, read_only=True, wait=wait) as con:
        step("Writing the snapshot")
        echo(dq.publish(con, snapshot, only=names, parquet=parquet, wait=wait))
