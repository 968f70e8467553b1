"""The families of SQL types, by the patterns that the macros use."""

import re
from functools import cache

from dq_plugin.db import sqlfiles

DECIMAL_DIGITS = 38
"""The most that a DECIMAL has."""


def is_number(sql_type: str) -> bool:
    return bool(_pattern("_dq_number_types").fullmatch(sql_type))


def is_text(sql_type: str) -> bool:
    return bool(_pattern("_dq_text_types").fullmatch(sql_type))


def is_moment(sql_type: str) -> bool:
    return bool(_pattern("_dq_is_moment").fullmatch(sql_type))


def is_nested(sql_type: str) -> bool:
    return bool(_pattern("_dq_is_nested").search(sql_type))


@cache
def _pattern(macro: str) -> re.Pattern[str]:
    (definition,) = (each.definition for each in sqlfiles.macros() if each.name == macro)
    return re.compile(definition.split("'")[1])
