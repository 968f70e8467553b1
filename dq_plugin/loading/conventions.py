"""Find the columns whose decimal mark or order of dates would rest on a few odd cells.

A witness is a cell that only one of two rival conventions reads, as 12,5 and 30/04/2026 are. It gives the
ambiguous cells their meaning, so one mistyped cell could change them all.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from duckdb import DuckDBPyConnection

from dq_plugin.db.fetching import value
from dq_plugin.db.parsers import DAY_FIRST, MONTH_FIRST, RIVALS, Parser
from dq_plugin.db.quoting import literal
from dq_plugin.loading.cells import first_cell
from dq_plugin.loading.options import Options

USUAL_DECIMAL = {",": ".", ";": ","}
# Wherever these stand before an amount, a comma parts the thousands.
POINT_CURRENCIES = r"[-(]?[$£¥₹]"
STAGED = "temp._dq_cells"
ALIKE = r"^[^:]*[.,]\d{3}\D*$"
"""A witness such as 0,125 or 1,234,567 is written as the ambiguous numbers are, and so is no slip."""

_RARITY = 50
"""So many ambiguous cells for each witness are no chance: one in ten numbers loses a last zero."""
_DAYS = 12  # More dates than this are no run of days up to a 13th, which is its only witness.
_OPPOSED = 5  # A lone witness that other evidence contradicts decides for fewer cells than this.
_PLENTY = 100  # So many witnesses are no slips. Counting stops here, which a file's first rows mostly reach.
_ORDERS = {DAY_FIRST: "%-?d.%-?m.%Y", MONTH_FIRST: "%-?m.%-?d.%Y"}
_WORDING = {
    ".": "a decimal point",
    ",": "a decimal comma",
    DAY_FIRST: "the day first",
    MONTH_FIRST: "the month first",
}


@dataclass(frozen=True)
class Reading:
    """A column that a parser with a convention fits. If the rival convention fits too, it `is_open`."""

    name: str
    cell: str
    spelling: str
    parser: Parser
    convention: str
    rivals: tuple[Parser, ...]
    is_open: bool

    def is_witness(self) -> str:
        return f"{self._rival_value()} IS NULL AND {self.parser.matches(self.spelling)}"

    def is_ambiguous(self) -> str:
        return f"{self._rival_value()} <> {self.parser.value(self.spelling)}"

    def _rival_value(self) -> str:
        cell, common = self.spelling, "DOUBLE" if self.parser.kind == "numbers" else "TIMESTAMP"
        values = (f"CASE WHEN {x.matches(cell)} THEN ({x.value(cell)})::{common} END" for x in self.rivals)
        return f"coalesce({', '.join(values)})"


@dataclass(frozen=True)
class Conflict:
    """A column would be read by the convention of `backer`, for the sake of a few witnesses."""

    reading: Reading
    backer: Reading  # has the first of them
    witnesses: int
    defies_user: bool

    def fault(self, con: DuckDBPyConnection) -> str:
        """What a message says of the column."""
        own, backer = self.reading, self.backer
        cells = str(first_cell(con, backer.cell, backer.is_witness()))
        cells += f' in "{backer.name}"' * (backer is not own)
        cells += f" and {self.witnesses - 1} more suggest" if self.witnesses > 1 else " suggests"
        doubt = first_cell(con, own.cell, own.is_ambiguous())
        how = "" if self.defies_user else ", which is ambiguous"
        return f"holds {doubt}{how}, and only {cells} {_WORDING[backer.convention]}"


def conflicts(
    con: DuckDBPyConnection, readings: list[Reading], separator: str, options: Options, rows: str
) -> Iterator[Conflict]:
    """`rows` is SQL for all the file's cells, of which `STAGED` may be a sample."""

    def count(condition: str, most: int, table: str = rows) -> int:
        return int(value(con, f"SELECT count(*) FROM (SELECT 1 FROM {table} WHERE {condition} LIMIT {most})"))

    @cache
    def witnesses(reading: Reading, table: str = rows) -> int:
        return count(reading.is_witness(), _PLENTY, table)

    said = {options.decimal}
    said |= {order for order, form in _ORDERS.items() if any(re.match(form, x) for x in options.date_format)}
    shown = {each.convention for each in readings if not each.is_open}
    for each in readings:
        pair = {each.convention, RIVALS[each.convention]}
        if each.is_open and (said & pair or len(shown & pair) != 1):
            continue  # No witness decides it.
        convention = min(shown & pair) if each.is_open else each.convention
        rival, usual = RIVALS[convention], _usual_decimal(con, each, separator)
        is_opposed = rival in {usual, *said, *shown}
        if convention in said or (convention == usual == "." and not is_opposed):
            continue
        backers = [x for x in readings if x.convention == convention and not x.is_open]
        backers = [each] if rival in said else backers
        if any(witnesses(x, table) == _PLENTY for table in (STAGED, rows) for x in backers):
            continue
        if not 0 < (found := sum(map(witnesses, backers))) < _PLENTY:
            continue
        backer, needed = next(filter(witnesses, backers)), _too_many(found, convention, is_opposed)
        is_alike = f"regexp_matches({backer.spelling}, {literal(ALIKE)}) AND {backer.is_witness()}"
        if count(each.is_ambiguous(), needed) == needed and (is_opposed or not count(is_alike, 1)):
            yield Conflict(each, backer, found, rival in said)


def are_few(witnesses: int, ambiguous: int, convention: str, *, is_opposed: bool = False) -> bool:
    """Whether a convention's witnesses may be slips, among so many ambiguous cells."""
    return 0 < witnesses < _PLENTY and ambiguous >= _too_many(witnesses, convention, is_opposed)


def _too_many(witnesses: int, convention: str, is_opposed: bool) -> int:
    if witnesses > 1:
        return witnesses * _RARITY
    return _OPPOSED if is_opposed else _DAYS if convention in _ORDERS else _RARITY


def _usual_decimal(con: DuckDBPyConnection, reading: Reading, separator: str) -> str | None:
    """The decimal mark that a column's currency suggests, or else the file's separator."""
    if reading.parser.kind != "numbers":
        return None
    first = first_cell(con, reading.cell) if reading.parser.unit == "money" else None
    return "." if first and re.match(POINT_CURRENCIES, first.text) else USUAL_DECIMAL.get(separator)
