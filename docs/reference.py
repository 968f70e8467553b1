"""Write the reference pages from the macros' headers, the commands' help and the docstrings."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

import dq_plugin as dq
from dq_plugin import spark
from dq_plugin.cli.commands import JOBS, app
from dq_plugin.db import sqlfiles

_NOTICE = "<!-- Written by `make reference`. Edit the source, not this page. -->"


def pages() -> dict[str, str]:
    parts = {"sql": _macros(), "command": _commands(), "python": _python()}
    return {f"{name}-reference.md": "\n\n".join([_NOTICE, *text]) + "\n" for name, text in parts.items()}


def _macros() -> Iterator[str]:
    yield "# SQL reference"
    yield (
        "These macros are stored in the database, and run in any client from DuckDB 1.4 on. A table macro "
        "takes the name of a table, view or CTE, then column expressions. A `target` is BOOLEAN or 0/1, and "
        "true is the bad outcome. Each model's own functions are in [Models](models.md#in-sql)."
    )
    for macro in sorted(sqlfiles.macros(), key=lambda macro: macro.name):
        if not macro.name.startswith("_"):
            text, _, example = macro.header.partition("Example:")
            parameters = " ".join(re.split(r"\) AS\b", macro.definition)[0].split())
            yield f"## {macro.name}"
            yield f"`{macro.name}{parameters})`"
            yield text.strip().replace("\nColumns:", "\n\nColumns:")
            yield f"```sql\n{example.strip()}\n```"


def _commands() -> Iterator[str]:
    yield "# Command reference"
    yield (
        "The exit code is 0 for success, 1 when a check failed, and 2 when the command could not run. "
        "Ctrl-C gives 130, SIGTERM 143 and a closed pipe 141, with no message. "
        "A command waits 5 seconds for a locked file, unless it has `--wait`, and then says who holds it. "
        "`dq --version` prints the versions of the plugin and of DuckDB."
    )
    group: Any = typer.main.get_command(app)
    yield "\n".join(
        f"- **{job}:** " + ", ".join(f"[{x.__name__}](#dq-{x.__name__})" for x in commands)
        for job, commands in JOBS.items()
    )
    for name, command in group.commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        usage = [("{}" if x.required else "[{}]").format(x.metavar or x.name).upper() for x in arguments]
        yield f"## dq {name}"
        yield f"`dq {name} {' '.join(usage)}`"
        yield inspect.cleandoc(command.help)
        if rows := [_option(each) for each in command.params if each not in arguments]:
            yield "\n".join(["| option | meaning | default |", "|---|---|---|", *rows])


def _option(option: Any) -> str:
    names = ", ".join(f"`{name}`" for name in (*option.opts, *option.secondary_opts))
    default = (
        "required" if option.required else "" if option.default in (None, False) else f"`{option.default}`"
    )
    return f"| {names} | {option.help.replace('|', '&#124;')} | {default} |"


def _python() -> Iterator[str]:
    yield "# Python reference"
    yield (
        "Everything is in `import dq_plugin as dq`. On the command line, a method's setting is "
        "`dq train --set NAME=VALUE`."
    )
    named = {name: getattr(dq, name) for name in dq.__all__} | {"spark.register": spark.register}
    for name, thing in sorted(named.items(), key=lambda item: (inspect.isclass(item[1]), item[0])):
        yield f"## {name}"
        yield f"```text\n{name}{_parameters(thing)}\n\n{inspect.getdoc(thing)}\n```"


def _parameters(thing: Any) -> str:
    if thing is dq.DqError:
        return ""
    signature = inspect.signature(thing)
    plain = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return re.sub(r"<function .*? at \w+>", "...", str(inspect.Signature(plain)))


if __name__ == "__main__":
    for file, page in pages().items():
        Path(__file__).with_name(file).write_text(page, encoding="utf-8")
