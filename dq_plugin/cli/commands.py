"""The list of commands."""

from typing import Any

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


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:
            # A usage error quotes the arguments.
            error.message = without_secrets(error.message)
            raise


app = typer.Typer(
    cls=_Commands,
    help="Find bad records and check scoring models inside DuckDB.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

for command in (
    scan.scan,
    demo.demo,
    load.load,
    ingest.ingest,
    ingest.release,
    ingest.withdraw,
    queries.sql,
    models.train,
    register.register,
    models.learn,
    decisions.calibrate,
    decisions.score,
    queries.models,
    models.activate,
    models.export,
    watch.watch,
    watch.accept,
    watch.unwatch,
    models.refresh,
    audit.audit,
    audit.failures,
    audit.verdicts,
    audit.prune,
    sharing.report,
    sharing.publish,
    models.uninstall,
):
    app.command()(command)
