"""`dq load`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

import dq_plugin as dq
from dq_plugin.cli.common import CONFIG, WAIT
from dq_plugin.cli.progress import step
from dq_plugin.cli.reading import given, with_reading_options


@with_reading_options()
def load(
    db: Annotated[Path, Argument(metavar="DB", help="The DuckDB file. It is created if it does not exist.")],
    table: Annotated[str, Argument(metavar="TABLE", help="The name of the new table.")],
    file: Annotated[
        str,
        Argument(
            metavar="FILE", help="A CSV, .xlsx, Parquet or JSON file, zipped or not, or a database's URL."
        ),
    ],
    replace: Annotated[bool, Option("--replace", help="Replace the table if it exists.")] = False,
    **reading: Any,
) -> None:
    """Load a file, or rows of another database, into a table."""
    from dq_plugin.loading.databases import write_database

    work = partial(dq.load, table=table, file=file, replace=replace, **given(reading))
    step("Loading the rows")
    echo(write_database(db, work, CONFIG, WAIT))
