"""The commands that print a query's result."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from dq_plugin.cli.audit import Var
from dq_plugin.cli.common import WAIT, Database, Wait, assignments, opened
from dq_plugin.cli.progress import step
from dq_plugin.db import sqlfiles
from dq_plugin.db.errors import SettingError

Format = Annotated[Literal["table", "csv", "json"], Option("--format", help="The output format.")]


def sql(
    db: Database,
    query: Annotated[
        str | None, Argument(metavar="QUERY", help="SQL, or - to read it from standard input.")
    ] = None,
    form: Format = "table",
    raw: Annotated[
        bool, Option("--raw", help="In CSV, do not escape text that looks like a spreadsheet formula.")
    ] = False,
    file: Annotated[
        Path | None, Option("--file", metavar="FILE", help="A file of SQL, in place of QUERY.")
    ] = None,
    var: Var = None,
    wait: Wait = WAIT,
) -> None:
    """Run SQL, and print the rows of the last statement.

    Variables are passed as parameters, as in an audit. In a transaction, or in a statement that writes, a
    variable that holds a fraction or a time of day needs a cast, such as `$rate::DOUBLE`.
    """
    from dq_plugin.cli.printing import print_result
    from dq_plugin.db.statements import only_reads

    text, values = _script(query, file), assignments("--var", var)
    read_only = only_reads(text)
    with opened(db, read_only=read_only, create=not read_only, wait=wait) as con:
        step("Running the SQL")
        print_result(con, text, form, raw=raw, variables=values)


def models(db: Database, form: Format = "table") -> None:
    """List every version of every model."""
    sql(db, sqlfiles.query("catalog/list_models"), form)


def _script(query: str | None, file: Path | None) -> str:
    if query is not None and file is None:
        step("")  # The user may be typing it.
        return sys.stdin.read() if query == "-" else query
    if file is None or query is not None:
        raise SettingError("Give the SQL either as QUERY or with --file.")
    from dq_plugin.loading.sources import read_text

    return read_text(file)
