"""Keep rows, a query's constants and passwords out of what an audit prints and stores."""

import re
from collections.abc import Mapping
from typing import Any

import duckdb

from dq_plugin.db.statements import constants
from dq_plugin.db.wording import cause, without_secrets

_MASK = "***"
_SECRET_NAME = re.compile(
    r"pass(word|wd|phrase)|secret|token|(^|_)(pass|pwd?|(api|access|private)_?key)($|_)"
)
# A value may hold quotes of its own, so all from the first to the last goes.
_QUOTED = re.compile(r"""(?<!\w)['"].*['"]|(?<![\w(,.])-?\d[\d.:-]*\b|\d{4,}""")
_ABOUT_THE_QUERY = (
    duckdb.CatalogException | duckdb.BinderException | duckdb.ParserException | duckdb.IOException
)
"""Any other error of DuckDB's arises while rows are read."""
_SHORTEST_SECRET = 3
"""A shorter constant identifies nobody, and masking it would garble the rest of a message."""


def shown_variables(values: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: _MASK if _SECRET_NAME.search(name) else without_secrets(str(each))
        for name, each in values.items()
    }


def message(error: Exception, sql: str = "", values: Mapping[str, Any] | None = None) -> str:
    """An error's cause, without the values that DuckDB quotes from a row, from the SQL or from a variable."""
    # Masked before `cause` trims it, as a value that was cut short could no longer be recognised.
    text = str(error).strip()
    if isinstance(error, duckdb.ParserException):
        text = re.sub(r"""at or near "(.+\n)*.*'(?s:.*)""", "at or near a text in quotes", text)
    if isinstance(error, duckdb.BinderException):
        # A file that has lost its header has a row's values for its columns' names.
        text, heading, names = text.partition("Candidate bindings:")
        text += heading + re.sub(
            r'"([^"]*)"', lambda name: name[0] if name[1].isidentifier() else _MASK, names
        )
    if isinstance(error, duckdb.Error) and not isinstance(error, _ABOUT_THE_QUERY):
        # Later lines go on with the value, or repeat it without quotes. A last quote then masks all the rest.
        first, _, rest = text.partition("\n")
        text = _QUOTED.sub(_MASK, first + "'" * bool(rest and not rest.startswith("\nLINE"))).rstrip("'")
    # The name of a missing table is the one constant without which nobody could mend the check.
    if isinstance(error, duckdb.Error) and not isinstance(error, duckdb.CatalogException):
        given = [*constants(sql), *map(str, (values or {}).values())]
        spellings = {" ".join(x.split()) for each in given for x in (each, each.replace("'", "''"))}
        for each in sorted(spellings, key=len, reverse=True):
            if len(each) >= _SHORTEST_SECRET:
                text = re.sub(r"(?<!\w)" + r"\s+".join(map(re.escape, each.split())) + r"(?!\w)", _MASK, text)
    return cause(text, kind=True)
