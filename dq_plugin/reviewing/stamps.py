"""What a workbook remembers of its export, which writes nothing to the database.

A hidden sheet describes each other sheet's origin. Each row ends in a stamp that names its origin and its
row in the database, so rows can be sorted, deleted or moved.
"""

import base64
import json
import zlib
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any, Literal

from dq_plugin.reviewing.cells import MAX_LENGTH, as_shown

ORIGINS_SHEET, STAMP = "dq_origins", "dq_row"
_PREFIX = "dq1"
"""It numbers the layout, and keeps a spreadsheet from reading a stamp as a number or a formula."""


@dataclass(frozen=True)
class Origin:
    """Where a sheet's rows come from.

    Attributes:
        name, run: The scan, or the check and its run.
        key: The scan's key column.
        columns: The data's columns. Their headings are the last of `headings`, before the stamp's.
    """

    kind: Literal["findings", "questions", "failures"]
    name: str
    run: int | None
    key: str | None
    headings: list[str]
    columns: list[str]

    @cached_property
    def id(self) -> int:
        return zlib.crc32(json.dumps(astuple(self)).encode())

    @cached_property
    def first_column(self) -> int:
        """The position of the first of `columns` among the headings."""
        return len(self.headings) - len(self.columns)

    def cells(self) -> list[str]:
        """Its row in the hidden sheet."""
        text = pack(astuple(self))
        return [text[at : at + MAX_LENGTH] for at in range(0, len(text), MAX_LENGTH)]


@dataclass(frozen=True)
class Stamp:
    """An exported row. `row` is a digest of its values. `column` and `suggestion` are a finding's."""

    origin: int
    key: str | None
    row: str | None
    column: str | None = None
    suggestion: str | None = None

    def __str__(self) -> str:
        return pack([self.origin, self.key, self.row, self.column, self.suggestion])


def pack(values: Iterable[object]) -> str:
    """Plain characters, which every spreadsheet keeps, with a checksum."""
    data = json.dumps(list(values), separators=(",", ":")).encode()
    return _PREFIX + base64.b64encode(zlib.crc32(data).to_bytes(4) + data).decode()


def unpack(text: str) -> Any:
    """What was packed, or None if the text has been changed."""
    try:
        data = base64.b64decode(text.removeprefix(_PREFIX))
        return json.loads(data[4:]) if zlib.crc32(data[4:]).to_bytes(4) == data[:4] else None
    except ValueError:
        return None


def headings(own: list[str], columns: list[str]) -> list[str]:
    """The sheet's own headings, then a distinct one for each column.

    >>> headings(["key", "verdict"], ["Verdict", "age"])
    ['key', 'verdict', 'record.Verdict', 'age']
    """
    found, taken = [], {folded(STAMP)}
    for name in [*own, *columns]:
        while folded(name) in taken or not folded(name):
            name = f"record.{name}"
        taken.add(folded(name))
        found.append(name)
    return found


def folded(heading: str) -> str:
    """A heading as it is matched, whatever its case and spacing."""
    return " ".join(as_shown(heading).replace("_", " ").split()).casefold()
