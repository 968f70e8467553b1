"""What the commands share: common arguments, opening the database, and lists of columns."""

from __future__ import annotations

import csv
import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import dq_plugin as dq
from dq_plugin.cli.progress import step
from dq_plugin.db import NO_DOWNLOADS
from dq_plugin.db.errors import DatabaseError, SettingError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

WAIT = 5.0
"""How many seconds a command waits for a locked file, unless it has a --wait of its own."""

CONFIG = NO_DOWNLOADS

Database = Annotated[Path, typer.Argument(metavar="DB", help="The DuckDB file.")]
Wait = Annotated[
    float, typer.Option(metavar="SECONDS", min=0, help="How long to wait if the file is locked.")
]


def opened(
    db: Path, *, read_only: bool = False, create: bool = False, wait: float = WAIT
) -> DuckDBPyConnection:
    """A plugin connection. Unless `create` is set, a mistyped path is an error and not a new database."""
    step("Opening the database")
    con = dq.connect(db if create else existing(db), read_only=read_only, config=CONFIG, wait=wait)
    step("Working")
    return con


def existing(db: Path) -> Path:
    from dq_plugin.db.connections import refuse_url

    refuse_url(db)
    if not db.exists():
        raise DatabaseError(f'There is no database "{db}". Check the path, or make one with dq load.')
    return db


def command_line(*arguments: str | Path) -> str:
    """A `dq` command that can be pasted into this system's shell."""
    words = ["dq", *(f"./{x}" if isinstance(x, Path) and str(x)[0] == "-" else str(x) for x in arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def assignments(flag: str, options: Sequence[str] | None) -> dict[str, str]:
    """The names and values of a repeatable option such as `--var month=2026-03`."""
    found = {}
    for text in options or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise SettingError(f'{flag} takes NAME=VALUE, and not "{text}".')
        found[name.strip()] = value
    return found


def column_list(options: Sequence[str] | None) -> list[str]:
    """The names in a repeatable option, each of which may list several: `a,b,"c, or d"`."""
    return [name for names in csv.reader(options or (), skipinitialspace=True) for name in names]
