"""What a page may say. Unless rows are asked for, nothing on it may tell of a single record."""

from dataclasses import dataclass

from dq_plugin.db.wording import cause

LABEL_ROWS = 20
LABEL_SHARE = 0.01
"""A category is named only if it has this many rows and this share of them: a rarer one may be a person."""

_ABOUT_THE_SCHEMA = ("Catalog Error:", "Binder Error:", "Parser Error:", "empty source:", "skipped, as ")


@dataclass(frozen=True)
class Privacy:
    """`rows` is how many records each check and model may show."""

    rows: int

    def may_name(self, n: int, share: float) -> bool:
        return bool(self.rows) or (n >= LABEL_ROWS and share >= LABEL_SHARE)

    def message(self, text: str) -> str:
        """An error that arose while rows were being read may quote one of them."""
        first = cause(text, kind=True)
        if self.rows or first.startswith(_ABOUT_THE_SCHEMA):
            return first
        return "The error may quote a record, so only a report with --rows shows it."
