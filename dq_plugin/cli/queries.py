"""The commands that print a query's result."""

import sys
from typing import Annotated, Literal

from typer import Argument, Option

from dq_plugin.cli.common import Database, opened
from dq_plugin.db import sqlfiles

Format = Annotated[Literal["table", "csv", "json"], Option("--format", help="Print a table, csv or json.")]


def sql(
    db: Database,
    query: Annotated[str, Argument(metavar="QUERY", help="SQL, or - to read it from standard input.")],
    form: Format = "table",
    raw: Annotated[
        bool, Option("--raw", help="In CSV, leave text that looks like a formula unescaped.")
    ] = False,
) -> None:
    """Run SQL with the plugin, and print the last statement's rows."""
    from dq_plugin.cli.printing import print_result
    from dq_plugin.db.statements import only_reads

    query = sys.stdin.read() if query == "-" else query
    read_only = only_reads(query)
    with opened(db, read_only=read_only, create=not read_only) as con:
        print_result(con, query, form, raw=raw)


def models(db: Database, form: Format = "table") -> None:
    """List every version of every model."""
    sql(db, sqlfiles.query("catalog/list_models"), form)
