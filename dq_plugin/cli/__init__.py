"""The `dq` command: a thin layer on the library."""

import sys

import typer

from dq_plugin.cli import audit, demo, load, models, monitor, queries, sharing
from dq_plugin.db.errors import DqError
from dq_plugin.db.wording import cause, without_secrets

app = typer.Typer(
    help="Find bad records and check scoring models inside DuckDB.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

for command in (
    demo.demo,
    load.load,
    queries.sql,
    models.train,
    models.register,
    models.learn,
    queries.models,
    models.activate,
    models.export,
    monitor.refresh,
    audit.audit,
    audit.failures,
    audit.verdicts,
    audit.prune,
    sharing.report,
    sharing.publish,
    models.uninstall,
):
    app.command()(command)


def main() -> None:
    """Exit with 0 for success, 1 when a check failed, and 2 when the command could not run."""
    try:
        app()
    except Exception as error:
        import duckdb

        if isinstance(error, DqError):
            message = str(error)
        elif isinstance(error, duckdb.Error):
            message = cause(error)
        elif isinstance(error, OSError):
            message = f'{error.strerror}: "{error.filename}".' if error.filename else str(error)
        else:
            # A fault of ours. Python would exit with 1, which a scheduler would take for a failed check.
            sys.excepthook(type(error), error, error.__traceback__)
            sys.exit(2)
        typer.echo(f"Error: {without_secrets(message)}", err=True)
        sys.exit(2)
