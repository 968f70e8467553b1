"""The list of commands, by the job that they are for."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from dq_plugin.cli import (
    audit,
    decisions,
    demo,
    ingest,
    load,
    models,
    queries,
    register,
    scan,
    sharing,
    watch,
)
from dq_plugin.db.wording import without_secrets

JOBS: dict[str, tuple[Any, ...]] = {
    "Clean a file or a table": (scan.scan, audit.failures, audit.verdicts, models.learn),
    "Build and approve a model": (
        models.train,
        register.register,
        decisions.calibrate,
        decisions.score,
        queries.models,
        models.activate,
        models.export,
    ),
    "Run a nightly feed": (
        ingest.ingest,
        ingest.release,
        ingest.withdraw,
        audit.audit,
        watch.watch,
        watch.accept,
        watch.unwatch,
        models.refresh,
        audit.prune,
    ),
    "General": (demo.demo, load.load, queries.sql, sharing.report, sharing.publish, models.uninstall),
}


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:
            # A usage error quotes the arguments.
            error.message = without_secrets(error.message)
            raise

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """A section for each job. Typer would cut each summary to one line, and needs rich for sections."""
        width = max(map(len, self.commands))
        for job, commands in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(x.__name__.ljust(width), x.__doc__.split("\n\n")[0]) for x in commands])


app = typer.Typer(
    cls=_Commands,
    epilog="Start with dq demo or dq scan FILE. For more, run dq COMMAND --help.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"dq-plugin {version('dq-plugin')}, with DuckDB {version('duckdb')}")
        raise typer.Exit


@app.callback()
def _dq(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find errors in data, and check scoring models, inside DuckDB."""


for commands in JOBS.values():
    for command in commands:
        app.command()(command)
