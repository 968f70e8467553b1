"""The commands of a nightly audit and its review."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import dq_plugin as dq
from dq_plugin.cli.common import Database, Wait, assignments, opened
from dq_plugin.cli.progress import step
from dq_plugin.cli.reading import with_reading_options
from dq_plugin.db.wording import counted

Var = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="The value of $NAME in queries. Repeatable.")
]
Only = Annotated[list[str] | None, Option(metavar="CHECK", help="Only this check. Repeatable.")]


def audit(
    db: Database,
    checks: Annotated[Path, Argument(metavar="CHECKS", help="The TOML file of checks.")],
    var: Var = None,
    only: Only = None,
    form: Annotated[
        Literal["table", "json", "junit"], Option("--format", help="The output format.")
    ] = "table",
    wait: Wait = 60,
    read_only: Annotated[
        bool,
        Option("--read-only", help="Store no results and refresh no monitor. Others can then read the file."),
    ] = False,
) -> None:
    """Run a file of checks, and store the results.

    The exit code is 1 if a check failed, and 2 if one could not run.
    """
    values = assignments("--var", var)
    with opened(db, read_only=read_only, wait=wait) as con:
        step("Running the checks")
        run = dq.audit(con, checks, vars=values, only=only or ())
    typer.echo({"table": run.__str__, "json": run.to_json, "junit": run.to_junit}[form]())
    for delivery in run.alerts:
        if delivery.problem and form != "table":
            typer.echo(delivery, err=True)
    raise typer.Exit(run.exit_code)


def failures(
    db: Database,
    file: Annotated[Path, Argument(metavar="FILE", help="The .xlsx workbook or the CSV file to write.")],
    run: Annotated[int | None, Option(metavar="ID", help="The audit's run_id. Default: the latest.")] = None,
    only: Only = None,
    scan: Annotated[list[str] | None, Option(metavar="NAME", help="Only this scan. Repeatable.")] = None,
    questions: Annotated[
        int | None, Option(metavar="N", help="How many whole rows of each scan to ask about. Default: 20.")
    ] = None,
    limit: Annotated[int | None, Option(metavar="N", help="Only the first N rows of each sheet.")] = None,
    separator: Annotated[str, Option(metavar="CHAR", help='The separator of a CSV file: "," or ";".')] = ",",
    replace: Annotated[
        bool,
        Option("--replace", help="Replace the file, unless it has verdicts that were not imported."),
    ] = False,
) -> None:
    """Write suspect rows to an Excel or CSV file for review."""
    from dq_plugin.reviewing.exporting import export_review

    with opened(db, read_only=True) as con:
        step("Writing the rows to review")
        exported = export_review(con, file, run, only or (), scan or (), questions, limit, separator, replace)
    typer.echo(exported)


@with_reading_options("encoding", "sheet", "separator", "header", "footer")
def verdicts(
    db: Database,
    file: Annotated[
        Path,
        Argument(metavar="FILE", help="A file from dq failures, or a table of check_name, key and verdict."),
    ],
    run: Annotated[
        int | None, Option(metavar="ID", help="The audit that was reviewed, if the file has no dq_row.")
    ] = None,
    **reading: Any,
) -> None:
    """Import a reviewed file, with its verdicts and corrections.

    A scan learns from the verdicts. In an audit, a row that the reviewer cleared no longer fails.
    """
    with opened(db) as con:
        step("Reading the verdicts")
        imported = dq.import_verdicts(con, file, run=run, **reading)
    typer.echo(imported)


def prune(
    db: Database, keep_days: Annotated[float, Option(metavar="N", help="Keep the audits of the last N days.")]
) -> None:
    """Delete the results of old audits.

    Their failing rows are deleted too. The latest audit and all verdicts are kept.
    """
    with opened(db) as con:
        runs = dq.prune(con, keep_days)
    typer.echo(f"Deleted {counted(runs, 'run')}.")
