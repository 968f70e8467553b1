"""The options that say how to read a file or a URL, for each command that does."""

from collections.abc import Callable
from inspect import signature
from typing import Annotated, Any, TypeVar

from typer import Option

from dq_plugin.cli.common import column_list

Command = TypeVar("Command", bound=Callable[..., None])

Decimal = Annotated[
    str | None, Option(metavar="CHAR", help='The decimal mark, "." or ",", for numbers like 1,234.')
]
DateFormat = Annotated[
    list[str] | None,
    Option(metavar="FORMAT", help="How to read dates like 01/02/2024, such as %d/%m/%Y. Repeatable."),
]
Null = Annotated[
    list[str] | None, Option(metavar="TEXT", help="A text that means a missing value. Repeatable.")
]


def _options(
    *,
    encoding: Annotated[
        str, Option(metavar="NAME", help="The file's encoding, such as cp1252, cp1251 or utf-16.")
    ] = "utf-8",
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="The workbook's sheet. Default: the first with a table.")
    ] = None,
    separator: Annotated[
        str | None, Option(metavar="CHAR", help="The character between fields. Default: detect , ; | or tab.")
    ] = None,
    header: Annotated[
        int | None,
        Option(metavar="ROW", help="The row with the column names, counted from 1, or 0 if there is none."),
    ] = None,
    footer: Annotated[int | None, Option(metavar="N", help="Skip the last N rows, such as a total.")] = None,
    totals: Annotated[
        str | None,
        Option(metavar="drop|keep", help="What to do with totals, subtotals and trailers. Default: stop."),
    ] = None,
    multiline: Annotated[
        bool, Option("--multiline", help="Accept a quoted value whose lines look like rows.")
    ] = False,
    decimal: Decimal = None,
    date_format: DateFormat = None,
    text: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Columns to keep as text, such as a,b.")
    ] = None,
    null: Null = None,
    source_table: Annotated[
        str | None, Option(metavar="NAME", help="The table to read from a URL. Default: TABLE.")
    ] = None,
    query: Annotated[
        str | None, Option(metavar="SQL", help="A SELECT to run at the URL, in place of a table.")
    ] = None,
    watermark: Annotated[
        str | None,
        Option(metavar="COLUMN", help="A number or time that grows, by which to fetch only new rows."),
    ] = None,
    since: Annotated[
        str | None, Option(metavar="VALUE", help="The watermark's first value to fetch.")
    ] = None,
) -> None:
    """Typer takes options from a signature."""


def with_reading_options(*only: str, but: str = "") -> Callable[[Command], Command]:
    """Give a command all or some of these options, in place of its last parameter, `**reading`."""

    def add(command: Command) -> Command:
        *own, _ = signature(command, eval_str=True).parameters.values()
        options = signature(_options).parameters
        added = [options[name] for name in only or options if name != but]
        vars(command)["__signature__"] = signature(command).replace(parameters=[*own, *added])
        return command

    return add


def given(reading: dict[str, Any]) -> dict[str, Any]:
    """Those that differ from their defaults."""
    usual, reading = signature(_options).parameters, reading | {"text": column_list(reading["text"])}
    return {name: each for name, each in reading.items() if each not in (usual[name].default, None, [], ())}
