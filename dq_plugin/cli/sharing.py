"""The commands that make something for others to look at."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from dq_plugin.cli.common import WAIT, Database, column_list, opened

Wait = Annotated[float, Option(metavar="SECONDS", min=0, help="How long to wait for a locked file.")]


def report(
    db: Database,
    out: Annotated[Path, Argument(metavar="OUT.html", help="The page to write.")],
    rows: Annotated[
        int, Option(metavar="N", min=0, help="Show up to N records for each check and model.")
    ] = 0,
    wait: Wait = WAIT,
) -> None:
    """Write one HTML page with the checks, their history, and each model's plots."""
    from dq_plugin import reporting

    with opened(db, read_only=True, wait=wait) as con:
        echo(f"Wrote {reporting.report(con, out, rows=rows)}{', which holds records' if rows else ''}.")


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
    from dq_plugin import publishing

    names = None if only is None else column_list(only)
    with opened(db, read_only=True, wait=wait) as con:
        echo(publishing.publish(con, snapshot, only=names, parquet=parquet, wait=wait))
