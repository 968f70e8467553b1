"""`dq demo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def demo(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where the demo's files go.")] = Path("dq-demo"),
    replace: Annotated[bool, Option("--replace", help="Replace an earlier demo's files there.")] = False,
) -> None:
    """Build a database of synthetic records, train every kind of model, audit it and write a report."""
    from dq_plugin.demo import run_demo

    run_demo(folder, replace=replace)
