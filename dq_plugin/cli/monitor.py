"""`dq refresh`."""

from typing import Annotated

import typer

from dq_plugin.cli.common import WAIT, Database, opened


def refresh(
    db: Database,
    name: Annotated[str | None, typer.Argument(help="The monitor. Default: all of them.")] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Judge every point again, even if no row has changed.")
    ] = False,
    wait: Annotated[float, typer.Option(help="Seconds to wait for a locked file.")] = WAIT,
) -> None:
    """Score the points that have reached a monitor's table."""
    from dq_plugin import monitoring

    with opened(db, wait=wait) as con:
        done = (
            monitoring.refresh_all(con, full=full)
            if name is None
            else [monitoring.refresh(con, name, full=full)]
        )
    for each in done:
        typer.echo(each)
