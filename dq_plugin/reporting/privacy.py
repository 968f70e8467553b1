"""What a page may say. Unless rows are asked for, nothing on it may tell of a single record."""

import re
from dataclasses import dataclass

from dq_plugin.db.wording import cause

LABEL_ROWS = 20
LABEL_SHARE = 0.01
"""A category is named only if it has this many rows and this share of them: a rarer one may be a person."""

_ABOUT_NAMES = re.compile(
    r"Catalog Error: [\w ]+ with name [\w ]+ does not exist"
    r'|Binder Error: Referenced column "\w+" (was )?not found'
    r'|(Binder Error: )?(Table|Values list) "[^"]*" (has no column|does not have a column named) "[^"]*"'
    r'|There is no table or view "[\w.]+"'
    r"|empty source: (?!.*\b(?i:from)\b)[\w., ]+(?= \()"
    r"|skipped, as [\w -]+"
)
"""The beginnings of errors that hold only names. Any other may quote a record, or a query's constants."""


@dataclass(frozen=True)
class Privacy:
    """`rows` is how many records each check and model may show."""

    rows: int

    def may_name(self, n: int, share: float) -> bool:
        return bool(self.rows) or (n >= LABEL_ROWS and share >= LABEL_SHARE)

    def message(self, text: str) -> str:
        if self.rows:
            return cause(text, kind=True)
        found = _ABOUT_NAMES.match(text)
        return (
            found[0]
            if found
            else "The message may quote a record or a query, so only a report with --rows shows it."
        )
