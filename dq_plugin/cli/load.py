"""`dq load`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dq_plugin.cli.common import CONFIG, WAIT, column_list

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Encoding = Annotated[str, typer.Option(help="The file's encoding, such as cp1252, cp1251 or utf-16.")]
Sheet = Annotated[str | None, typer.Option(help="The workbook's sheet. Default: the first with a table.")]
Separator = Annotated[str | None, typer.Option(help="The character between fields. Default: , ; | or tab.")]
Header = Annotated[int | None, typer.Option(help="The row with the column names, from 1; 0 if none has.")]
Footer = Annotated[int | None, typer.Option(help="Leave out this many rows at the end, such as a total.")]


def load(
    db: Annotated[
        Path, typer.Argument(metavar="DB", help="The DuckDB file. It is created if it does not exist.")
    ],
    table: Annotated[str, typer.Argument(metavar="TABLE", help="The name of the new table.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV, .xlsx, Parquet or JSON file.")],
    replace: Annotated[bool, typer.Option("--replace", help="Replace a table of that name.")] = False,
    encoding: Encoding = "utf-8",
    sheet: Sheet = None,
    separator: Separator = None,
    header: Header = None,
    footer: Footer = None,
    decimal: Annotated[
        str | None, typer.Option(help="The decimal mark of numbers like 1,234: . or ,")
    ] = None,
    date_format: Annotated[
        str | None, typer.Option(help="The form of dates like 01/02/2024: %d/%m/%Y")
    ] = None,
    text: Annotated[list[str] | None, typer.Option(help="Columns to keep as text: a,b")] = None,
) -> None:
    """Load a file into a table."""
    from dq_plugin import loading

    with _all_or_nothing(db) as con:
        loaded = loading.load(
            con,
            table,
            file,
            replace=replace,
            encoding=encoding,
            sheet=sheet,
            separator=separator,
            header=header,
            footer=footer,
            decimal=decimal,
            date_format=date_format,
            text=column_list(text),
        )
    typer.echo(loaded)


@contextmanager
def _all_or_nothing(db: Path) -> Iterator["DuckDBPyConnection"]:
    """A connection whose failure leaves nothing behind: not the plugin's macros, and not a new file."""
    from dq_plugin import catalog
    from dq_plugin.db.connections import open_database
    from dq_plugin.db.transactions import transaction

    is_new = not db.exists()
    con = open_database(db, config=CONFIG, wait=WAIT)
    try:
        with con, transaction(con):
            catalog.install(con)
            yield con
    except BaseException:
        if is_new:
            db.unlink(missing_ok=True)
        raise
