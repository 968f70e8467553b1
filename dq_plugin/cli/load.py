"""`dq load`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option, echo

import dq_plugin as dq
from dq_plugin.cli.common import CONFIG, WAIT, column_list
from dq_plugin.cli.progress import step

Encoding = Annotated[
    str, Option(metavar="NAME", help="The file's encoding, such as cp1252, cp1251 or utf-16.")
]
Sheet = Annotated[
    str | None, Option(metavar="NAME", help="The workbook's sheet. Default: the first with a table.")
]
Separator = Annotated[
    str | None, Option(metavar="CHAR", help="The character between fields. Default: detect , ; | or tab.")
]
Header = Annotated[
    int | None,
    Option(metavar="ROW", help="The row with the column names, counted from 1, or 0 if there is none."),
]
Footer = Annotated[int | None, Option(metavar="N", help="Skip the last N rows, such as a total.")]
Decimal = Annotated[
    str | None, Option(metavar="CHAR", help='The decimal mark, "." or ",", for numbers like 1,234.')
]
DateFormat = Annotated[
    list[str] | None,
    Option(metavar="FORMAT", help="How to read dates like 01/02/2024, such as %d/%m/%Y. Repeatable."),
]
Text = Annotated[list[str] | None, Option(metavar="COLUMNS", help="Columns to keep as text, such as a,b.")]
Null = Annotated[
    list[str] | None, Option(metavar="TEXT", help="A text that means a missing value. Repeatable.")
]
SourceTable = Annotated[
    str | None, Option(metavar="NAME", help="The table to read from a URL. Default: TABLE.")
]
Query = Annotated[str | None, Option(metavar="SQL", help="A SELECT to run at the URL, in place of a table.")]
Watermark = Annotated[
    str | None, Option(metavar="COLUMN", help="A number or time that grows, by which to fetch only new rows.")
]
Since = Annotated[str | None, Option(metavar="VALUE", help="The watermark's first value to fetch.")]


def load(
    context: Context,
    db: Annotated[Path, Argument(metavar="DB", help="The DuckDB file. It is created if it does not exist.")],
    table: Annotated[str, Argument(metavar="TABLE", help="The name of the new table.")],
    file: Annotated[
        str,
        Argument(
            metavar="FILE", help="A CSV, .xlsx, Parquet or JSON file, zipped or not, or a database's URL."
        ),
    ],
    replace: Annotated[bool, Option("--replace", help="Replace the table if it exists.")] = False,
    encoding: Encoding = "utf-8",
    sheet: Sheet = None,
    separator: Separator = None,
    header: Header = None,
    footer: Footer = None,
    decimal: Decimal = None,
    date_format: DateFormat = None,
    text: Text = None,
    null: Null = None,
    source_table: SourceTable = None,
    query: Query = None,
    watermark: Watermark = None,
    since: Since = None,
) -> None:
    """Load a file, or rows of another database, into a table."""
    from dq_plugin.loading.databases import write_database

    work = partial(
        dq.load,
        table=table,
        file=file,
        replace=replace,
        **reading_options(context),
        **source_options(context),
    )
    step("Loading the rows")
    echo(write_database(db, work, CONFIG, WAIT))


def source_options(context: Context) -> dict[str, Any]:
    """Those of a command's options that say what to read from a URL, and were given."""
    given = {name: context.params.get(name) for name in ("source_table", "query", "watermark", "since")}
    return {name: each for name, each in given.items() if each is not None}


def reading_options(context: Context) -> dict[str, Any]:
    """Those of a command's options that say how to read a file, and differ from their defaults."""
    from dq_plugin.loading import Options

    given = context.params | {"text": column_list(context.params["text"])}
    usual = vars(Options())
    return {name: given[name] for name in usual if given[name] not in (usual[name], None, [], ())}
