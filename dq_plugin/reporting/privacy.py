"""What a page may say. Unless rows are asked for, nothing on it may tell of a single record."""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass

from dq_plugin.db.wording import cause
from dq_plugin.profiling.labels import LABEL_ROWS, is_frequent

_QUOTED = re.compile(r"""(?<!\w)['"].*['"]""")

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
    """`rows` is how many records each problem, check and model may show."""

    rows: int

    def may_name(self, n: int, share: float) -> bool:
        return bool(self.rows) or is_frequent(n, share)

    def may_sum(self, n: int) -> bool:
        """A sum over few rows tells much of each."""
        return bool(self.rows) or n >= LABEL_ROWS

    def shape(self, text: str) -> str:
        """A shape keeps the letters that it has no sign for, so that of a Chinese name is the name."""
        if self.rows:
            return text
        return "".join("\N{MIDDLE DOT}" if x.isalnum() and not x.isascii() else x for x in text)

    def problem(
        self, kind: str, sentence: str, columns: Sequence[str], *, personal: Set[str], dates: Set[str]
    ) -> str:
        """A scan's sentence on a rule. Only these kinds quote anything but columns' names."""
        if self.rows or not columns:
            return sentence
        column, *others = columns
        # An amount's limits are rounded, but a date's can be a fixed time from one record's.
        if kind == "range" and (column in personal or column in dates):
            return f"{column} is far outside its usual range"
        if kind == "shape" and column in personal:
            return f"{column} has an unusual shape"
        if kind == "shape":
            return column + self.shape(sentence.removeprefix(column))
        # The condition may name a category, which is a frequent one.
        if kind in ("blank", "not blank") and any(each in personal for each in others):
            return f"{column} is {kind}, unlike in other rows with such a {others[0]}"
        return sentence

    def note(self, text: str) -> str:
        """A note from training, which puts any category in quotes."""
        return text if self.rows else _QUOTED.sub("\N{HORIZONTAL ELLIPSIS}", text)

    def message(self, text: str) -> str:
        if self.rows:
            return cause(text, kind=True)
        found = _ABOUT_NAMES.match(text)
        return (
            cause(found[0], kind=True)
            if found
            else "The message may quote a record or a query, so only a report with --rows shows it."
        )
