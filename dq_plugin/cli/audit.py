"""The commands of a nightly audit and its review."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import dq_plugin as dq
from dq_plugin.cli.common import Database, Wait, opened
from dq_plugin.cli.load import Encoding, Footer, Header, Separator, Sheet
from dq_plugin.db.errors import SettingError
from dq_plugin.db.wording import counted

Only = Annotated[list[str] | None, Option(metavar="CHECK", help="Only this check. Repeat for more.")]


def audit(
    db: Database,
    checks: Annotated[Path, Argument(metavar="CHECKS", help="The TOML file of checks.")],
    var: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="The value of $NAME in queries. Repeat for more.")
    ] = None,
    only: Only = None,
    form: Annotated[Literal["table", "json", "junit"], Option("--format", help="How to print.")] = "table",
    wait: Wait = 60,
    read_only: Annotated[
        bool, Option("--read-only", help="Store nothing and refresh no monitor, so that others can read too.")
    ] = False,
) -> None:
    """Run checks, and store the results. Exit 1 if one failed, and 2 if one could not run."""
    values = dict(map(_assignment, var or ()))
    with opened(db, read_only=read_only, wait=wait) as con:
        run = dq.audit(con, checks, vars=values, only=only or ())
    typer.echo({"table": run.__str__, "json": run.to_json, "junit": run.to_junit}[form]())
    raise typer.Exit(run.exit_code)


def failures(
    db: Database,
    file: Annotated[Path, Argument(metavar="FILE", help="The CSV file to write.")],
    run: Annotated[int | None, Option(help="The run's id. Default: the latest.")] = None,
    only: Only = None,
    separator: Annotated[str, Option(help='"," or ";", as the reviewers\' spreadsheet expects.')] = ",",
    replace: Annotated[bool, Option("--replace", help="Replace an existing file.")] = False,
) -> None:
    """Write an audit's failing rows as CSV, for reviewers."""
    with opened(db, read_only=True) as con:
        rows = dq.export_failures(con, file, run=run, only=only or (), separator=separator, replace=replace)
    typer.echo(f"Wrote {counted(rows, 'failing row')} to {file}.")
    if rows:
        typer.echo("Write cleared or confirmed in the column verdict, then import it with dq verdicts.")


def verdicts(
    db: Database,
    file: Annotated[Path, Argument(metavar="FILE", help="CSV or .xlsx with check_name, key and verdict.")],
    encoding: Encoding = "utf-8",
    sheet: Sheet = None,
    separator: Separator = None,
    header: Header = None,
    footer: Footer = None,
    run: Annotated[int | None, Option(help="The run that was reviewed, for a file without dq_row.")] = None,
) -> None:
    """Import reviewers' verdicts. A cleared row stops failing."""
    with opened(db) as con:
        imported = dq.import_verdicts(
            con,
            file,
            encoding=encoding,
            sheet=sheet,
            separator=separator,
            header=header,
            footer=footer,
            run=run,
        )
    typer.echo(imported)


def prune(db: Database, keep_days: Annotated[float, Option(help="Keep the runs of so many days.")]) -> None:
    """Delete old audits with their failing rows. The latest audit and all verdicts stay."""
    with opened(db) as con:
        runs = dq.prune(con, keep_days)
    typer.echo(f"Deleted {counted(runs, 'run')}.")


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise SettingError(f'--var takes NAME=VALUE, such as month=2026-03, and not "{text}".')
    return name.strip(), value
