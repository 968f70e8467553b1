"""The commands of a nightly audit and its review."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import dq_plugin as dq
from dq_plugin.cli.common import Database, Wait, assignments, opened
from dq_plugin.cli.load import Encoding, Footer, Header, Separator, Sheet
from dq_plugin.db.wording import counted

Var = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="The value of $NAME in queries. Repeat for more.")
]
Only = Annotated[list[str] | None, Option(metavar="CHECK", help="Only this check. Repeat for more.")]


def audit(
    db: Database,
    checks: Annotated[Path, Argument(metavar="CHECKS", help="The TOML file of checks.")],
    var: Var = None,
    only: Only = None,
    form: Annotated[Literal["table", "json", "junit"], Option("--format", help="How to print.")] = "table",
    wait: Wait = 60,
    read_only: Annotated[
        bool, Option("--read-only", help="Store nothing and refresh no monitor, so that others can read too.")
    ] = False,
) -> None:
    """Run checks, and store the results. Exit 1 if one failed, and 2 if one could not run."""
    values = assignments("--var", var)
    with opened(db, read_only=read_only, wait=wait) as con:
        run = dq.audit(con, checks, vars=values, only=only or ())
    typer.echo({"table": run.__str__, "json": run.to_json, "junit": run.to_junit}[form]())
    for delivery in run.alerts:
        if delivery.problem and form != "table":
            typer.echo(delivery, err=True)
    raise typer.Exit(run.exit_code)


def failures(
    db: Database,
    file: Annotated[Path, Argument(metavar="FILE", help="The .xlsx workbook or the CSV file to write.")],
    run: Annotated[int | None, Option(help="The audit's run id. Default: the latest.")] = None,
    only: Only = None,
    scan: Annotated[list[str] | None, Option(metavar="NAME", help="Only this scan. Repeat for more.")] = None,
    questions: Annotated[
        int | None, Option(metavar="N", help="So many questions of each scan. Default: 20.")
    ] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Only the first N rows of each sheet.")] = None,
    separator: Annotated[
        str, Option(help='For CSV: "," or ";", as the reviewers\' spreadsheet expects.')
    ] = ",",
    replace: Annotated[
        bool,
        Option("--replace", help="Replace an existing file, unless it is a workbook with unread verdicts."),
    ] = False,
) -> None:
    """Write failing rows, and a scan's findings and questions, for reviewers."""
    from dq_plugin.reviewing.exporting import export_review

    with opened(db, read_only=True) as con:
        exported = export_review(con, file, run, only or (), scan or (), questions, limit, separator, replace)
    typer.echo(exported)


def verdicts(
    db: Database,
    file: Annotated[
        Path,
        Argument(metavar="FILE", help="A file from dq failures, or a table of check_name, key and verdict."),
    ],
    encoding: Encoding = "utf-8",
    sheet: Sheet = None,
    separator: Separator = None,
    header: Header = None,
    footer: Footer = None,
    run: Annotated[int | None, Option(help="The run that was reviewed, for a file without dq_row.")] = None,
) -> None:
    """Import reviewers' verdicts. A cleared row stops failing, and a scan learns from them."""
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
