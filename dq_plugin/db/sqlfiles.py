"""Read the files under `sql/`."""

import re
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path
from string import Template

from dq_plugin.db.parsers import DATE_TEXT, NUMBER_TEXT
from dq_plugin.db.quoting import literal

FOLDER = Path(import_module("dq_plugin.sql").__path__[0])

_MACRO = re.compile(
    r"(?P<header>(?:^--.*\n)+)"
    r"CREATE OR REPLACE MACRO (?P<name>\w+)(?P<definition>\((?s:.*?)\) AS(?P<table> TABLE)?\b(?s:.*?));$",
    re.MULTILINE,
)
_CALL = re.compile(r"\b(_?dq_\w+)\(")
_PATTERNS = {"NUMBER_TEXT": literal(NUMBER_TEXT), "DATE_TEXT": literal(DATE_TEXT)}
"""A macro types text as the loader does, by writing `$NUMBER_TEXT` or `$DATE_TEXT`."""


@dataclass(frozen=True)
class MacroSource:
    """A macro in `sql/`: its header comment, and what follows its name."""

    name: str
    header: str
    definition: str
    is_table: bool


@cache
def macros() -> tuple[MacroSource, ...]:
    """Every macro in `sql/`, each after the macros that it calls."""
    found = {
        match["name"]: MacroSource(
            name=match["name"],
            header=re.sub(r"^-- ?", "", match["header"], flags=re.MULTILINE).strip(),
            definition=Template(match["definition"]).safe_substitute(_PATTERNS),
            is_table=bool(match["table"]),
        )
        for path in sorted(FOLDER.glob("*.sql"))
        for match in _MACRO.finditer(path.read_text(encoding="utf-8"))
    }
    calls = {
        name: [x for x in _CALL.findall(re.sub(r"--.*|'[^']*'", "", macro.definition)) if x in found]
        for name, macro in found.items()
    }
    return tuple(found[name] for name in TopologicalSorter(calls).static_order())


def query(name: str, /, **fragments: object) -> str:
    """The statement in `sql/queries/NAME.sql`, with each `$fragment` filled in. Quote fragments first."""
    return _template(name).substitute(fragments)


@cache
def _template(name: str) -> Template:
    text = (FOLDER / "queries" / f"{name}.sql").read_text(encoding="utf-8")
    return Template(re.sub(r"^\s*--.*\n", "", text, flags=re.MULTILINE).strip().removesuffix(";"))
