"""The commands that make something for others to look at."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

import dq_plugin as dq
from dq_plugin.cli.common import WAIT, Database, Wait, column_list, opened

Rows = Annotated[
    int,
    Option(metavar="N", min=0, help="Show up to N records in the report for each problem, check and model."),
]


def report(
    db: Database,
    out: Annotated[Path, Argument(metavar="OUT.html", help="The page to write.")],
    rows: Rows = 0,
    wait: Wait = WAIT,
) -> None:
    """Write one HTML page with what scans found, the checks, their history, and each model's plots."""
    with opened(db, read_only=True, wait=wait) as con:
        echo(f"Wrote {dq.report(con, out, rows=rows)}{', which holds records' if rows else ''}.")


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
        echo(dq.publish(con, snapshot, only=names, parquet=parquet, wait=wait))
