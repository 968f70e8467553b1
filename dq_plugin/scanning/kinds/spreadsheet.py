"""Codes that a spreadsheet took for a date or a number: 3-22 as Mar-22, or a long one as 9.78848E+12."""

import re
from collections.abc import Iterator

from dq_plugin.db.quoting import literal
from dq_plugin.scanning.rules import Rule, cell_rule
from dq_plugin.scanning.table import Table

_CONFIDENCE = 0.85
_MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_CONVERTED = rf"{_MONTH}-\d\d|\d\d?-{_MONTH}|\d[.,]\d{{1,5}}E\+\d\d"
_MOST_SHARE = 0.5
"""A column that is mostly so holds months, or large numbers."""


def learn(table: Table) -> Iterator[Rule]:
    matches = re.compile(_CONVERTED).fullmatch
    for column in table.text_columns():
        if column.family != "text" or column.role == "date":
            continue
        if wrong := [text for text in column.counts if matches(text)]:
            column.mend(dict.fromkeys(wrong))
            yield cell_rule(
                "spreadsheet",
                column,
                "has no code that a spreadsheet converted",
                "looks like a code that a spreadsheet turned into a date or a number",
                _CONFIDENCE,
                where=f"regexp_full_match({column.text}, {literal(_CONVERTED)})",
                most_share=_MOST_SHARE,
            )
