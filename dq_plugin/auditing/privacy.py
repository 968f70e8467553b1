"""Keep rows, a query's constants and passwords out of what an audit prints and stores."""

import re
from collections.abc import Mapping
from typing import Any

import duckdb

from dq_plugin.db.statements import constants
from dq_plugin.db.wording import cause, without_secrets

_MASK = "***"
_SECRET_NAME = re.compile(r"(^|_)(pass(word|wd|phrase)?|pwd?|secret|token|(api|access|private)_?key)($|_)")
# A value may hold quotes of its own, so all from the first to the last goes.
_QUOTED = re.compile(r"""(?<!\w)['"].*['"]|(?<![\w(,.])-?\d[\d.:-]*\b|(?<=Original Line: ).*""")
_SHORTEST_SECRET = 3
"""A shorter constant identifies nobody, and masking it would garble the rest of a message."""


def shown_variables(values: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: _MASK if _SECRET_NAME.search(name) else without_secrets(str(each))
        for name, each in values.items()
    }


def message(error: Exception, sql: str = "", values: Mapping[str, Any] | None = None) -> str:
    """An error's cause, without the values that DuckDB quotes from a row, from the SQL or from a variable."""
    text = " ".join(str(error).split("\n\nLINE")[0].split())
    if isinstance(error, duckdb.ParserException):
        text = re.sub(r"""at or near ".*'.*""", "at or near a text in quotes", text)
    if isinstance(error, duckdb.DataError | duckdb.InvalidInputException):
        text = _QUOTED.sub(_MASK, text)
    # The name of a missing table is the one constant without which nobody could mend the check.
    if isinstance(error, duckdb.Error) and not isinstance(error, duckdb.CatalogException):
        given = [*constants(sql), *map(str, (values or {}).values())]
        spellings = {" ".join(x.split()) for each in given for x in (each, each.replace("'", "''"))}
        for each in sorted(spellings, key=len, reverse=True):
            if len(each) >= _SHORTEST_SECRET:
                text = re.sub(rf"(?<!\w){re.escape(each)}(?!\w)", _MASK, text)
    return cause(text, kind=True)
