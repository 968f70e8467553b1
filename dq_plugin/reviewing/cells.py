"""How a value stands in a workbook, and whether a reviewer has changed it.

A value is a number or a date there only if a spreadsheet can hold it exactly. Any other is text.
"""

import re
from datetime import datetime, timedelta
from decimal import Decimal, InvalidOperation
from typing import Literal

from dq_plugin.db.errors import DataError
from dq_plugin.db.types import is_number
from dq_plugin.loading.layout import TYPED

Kind = Literal["text", "number", "float", "date", "moment", "instant"]
"""Every digit of a "number" counts. A "float" may lose its last two, which are noise.

An "instant" is a time with a zone. It is written as text, and the zone may differ when it is read.
"""
Cell = tuple[str | None, Kind]

MAX_LENGTH = 32_767
"""What a cell holds in Excel, in UTF-16 units."""
DIGITS = 15
"""The significant digits that a spreadsheet keeps."""
_SMALLEST = 1e-15
"""LibreOffice may save a smaller number with fewer digits."""
_CUT = " [cut]"
_DAY_ZERO = datetime(1899, 12, 30)
_FIRST_DAY = "1900-03-01"
"""Excel and LibreOffice number the earlier days differently."""
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d)?")
_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) != "\n"}
"""XML cannot hold most control characters, and spreadsheets change the rest. Each is shown by its symbol."""
_UNSHOWN = re.compile("[\0-\t\v-\x1f\ufffe\uffff]")
_FORMULA_ERROR = re.compile(r"#(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|CALC!)|Err:\d+")


def kind_of(sql_type: str) -> Kind:
    if is_number(sql_type):
        return "float" if sql_type in ("FLOAT", "DOUBLE") else "number"
    if sql_type.endswith("]"):
        return "text"
    if sql_type.startswith("TIMESTAMP"):
        return "instant" if "ZONE" in sql_type else "moment"
    return "date" if sql_type == "DATE" else "text"


def time_kind(value: object) -> Kind | None:
    """The kind of a value that is spelt as DuckDB spells a date, or a time with no zone."""
    found = re.fullmatch(rf"{_MOMENT.pattern}(\.\d+)?", value) if isinstance(value, str) else None
    return None if found is None else "moment" if found[1] else "date"


def key_cell(key: str | None) -> Cell:
    """A plain whole number is written as one, so that it sorts as one."""
    return key, "number" if re.fullmatch("0|[1-9][0-9]*", key or "") else "text"


def as_number(text: str, kind: Kind) -> float | None:
    """The number that stands for a value in a sheet, or None if it must be text.

    >>> as_number("1900-03-01", "date"), as_number("12.50", "number"), as_number("1234567890123456", "number")
    (61.0, 12.5, None)
    """
    try:
        if kind in ("date", "moment") and _MOMENT.fullmatch(text) and text >= _FIRST_DAY:
            return (datetime.fromisoformat(text) - _DAY_ZERO) / timedelta(days=1)
        if kind in ("number", "float"):
            number = float(text)
            is_exact = (
                kind == "float" or len(text) <= DIGITS or Decimal(f"{number:.{DIGITS}g}") == Decimal(text)
            )
            return number if is_exact and (_SMALLEST <= abs(number) < 10**DIGITS or not number) else None
    except ValueError:
        pass
    return None


def as_shown(text: str) -> str:
    """A text as a cell can hold it."""
    if "_x" in text:
        # XlsxWriter escapes _x0041_, but not where it shares its first underscore with another such text.
        text = re.sub("(?<=_x[0-9A-Fa-f]{4})_(?=x[0-9A-Fa-f]{4}_)", "\N{FULLWIDTH LOW LINE}", text)
    if _UNSHOWN.search(text):
        text = _UNSHOWN.sub("\ufffd", text.translate(_PICTURES))
    if 2 * len(text) > MAX_LENGTH and len(units := text.encode("utf-16-le")) > 2 * MAX_LENGTH:
        return units[: 2 * (MAX_LENGTH - len(_CUT))].decode("utf-16-le", "ignore") + _CUT
    return text


def is_unchanged(cell: Cell, read: str) -> bool:
    """Whether what `sheet_rows` read is still what was written, however a spreadsheet has saved it."""
    text, kind = cell[0] or "", cell[1]
    if read == text:
        return True
    shown, _, spelling = read.partition(TYPED)
    if as_shown(text) in (shown, shown.strip()) or not (text + shown).strip():
        return True
    if "_x" in text and _unescaped(shown) in (_unescaped(text), _unescaped(as_shown(text))):
        return True
    if spelling:
        # Also where the text 039 was converted to a number.
        old, new = _decimal(text), _decimal(spelling)
        if old is None or new is None:
            return False
        is_rounded = kind == "float" or len(old.normalize().as_tuple().digits) > DIGITS
        return old == new or (is_rounded and abs(old - new) <= Decimal(1).scaleb(old.adjusted() + 1 - DIGITS))
    if kind not in ("date", "moment", "instant"):
        return False
    try:
        return datetime.fromisoformat(text) == datetime.fromisoformat(shown.replace("/", "-"))
    except ValueError:
        return False


def correction(cell: Cell, read: str, where: str) -> str:
    """The text that a reviewer has put in a cell's place, or "" for a blank."""
    text, kind = cell[0] or "", cell[1]
    shown, _, spelling = read.partition(TYPED)
    if _FORMULA_ERROR.fullmatch(shown):
        raise DataError(f"{where} holds the error {shown}. Type the right value.")
    if shown.endswith(_CUT) and as_shown(text).endswith(_CUT):
        raise DataError(
            f"{where} was too long for a cell, so it cannot be edited. Type ? to mark it as wrong."
        )
    if (number := _decimal(spelling)) is not None:
        if kind != "float" and abs(number) >= 10**DIGITS:
            raise DataError(f"{where} has a number that a spreadsheet has rounded. Type ' before its digits.")
        if kind in ("number", "float"):
            return f"{number:f}"
    return shown.strip().translate({symbol: code for code, symbol in _PICTURES.items() if chr(code) in text})


def plain(read: str) -> str:
    """What a cell shows."""
    return read.partition(TYPED)[0].strip()


def _unescaped(text: str) -> str:
    """A program may take text that looks like an escaped character for one, again at each saving."""
    while (shorter := re.sub("_x([0-9A-Fa-f]{1,4})_", lambda found: chr(int(found[1], 16)), text)) != text:
        text = shorter
    return text


def _decimal(text: str) -> Decimal | None:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    # Text such as 1e99999999 is no number that a spreadsheet has.
    return number if number.is_finite() and abs(number.adjusted()) < 400 else None
