"""What a workbook's number format says about a cell: that it is a code, or its currency."""

import math
import re
import unicodedata
from decimal import Decimal
from functools import cache

from dq_plugin.loading.layout import TYPED

_LARGEST_EXACT = 2**53  # Up to here, a DOUBLE holds every whole number.
_ZEROS = re.compile(r"#*(0+)(?:\.(?=[0#])(0*)#*)?")
# Any prefix, and then digits that are padded with zeros, or grouped as in no amount.
_MASK = re.compile(
    r'(?=.*(0.*[0#]|[0#]\W*[-/)].*[0#]|[ .]####))("[\w #+(/:.-]*"|\\[\w+]|[-+ ()./:\\0#])+[0#]'
)
# A format's only point is its decimal point, unless it is quoted.
_DECIMAL = re.compile(r'^[^.]*(?<![\\"])\.[0#]*$')
_MASK_PART = re.compile(r'"[^"]*"|\\?.')


def number_text(value: float, form: str) -> str:
    """A cell's text. As 4.125 could be misread, `TYPED` follows it, and a spelling that cannot be."""
    if isinstance(value, float) and value.is_integer() and abs(value) <= _LARGEST_EXACT:
        value = int(value)
    if isinstance(value, int):
        whole, fraction = str(value), ""
    else:
        whole, _, fraction = f"{Decimal(repr(value)):f}".partition(".")
    is_whole = isinstance(value, int) and "%" not in form
    spelling = whole if is_whole else f"{int(whole + fraction)}e-{len(fraction)}"
    for limit, section in _code_sections(form):
        if not 0 <= value <= limit:
            continue
        if zeros := _ZEROS.fullmatch(section):
            if zeros[2] is not None or not fraction:
                # Zeros are added, but no digit is rounded away.
                text = f"{whole.zfill(len(zeros[1]))}.{fraction.ljust(len(zeros[2] or ''), '0')}".rstrip(".")
                return text if len(whole) < len(zeros[1]) else f"{text}{TYPED}{spelling}"
        elif not fraction:
            # No parser reads this spelling.
            return f"{_masked(whole, section)}{TYPED}code"
    return f"{_currency(form)}{value!r}{TYPED}{spelling}"


@cache
def _code_sections(form: str) -> list[tuple[float, str]]:
    """The parts of a format that may show a code, each with the largest number that it is for."""
    found = []
    for part in form.split(";"):
        below = re.search(r"\[<(=?)(\d+)\]", part)
        # Conditions, colours, languages and blanks show nothing.
        section = re.sub(r"\[(?!\$[^-]).*?\]|_.", "", part)
        if _ZEROS.fullmatch(section) or (_MASK.fullmatch(section) and not _DECIMAL.search(section)):
            found.append((int(below[2]) - (not below[1]) if below else math.inf, section))
        if not below:
            break
    return found


def _masked(digits: str, mask: str) -> str:
    """Fill a mask such as 000-00-0000 from the right. Its first place takes any digits that are left."""
    parts = _MASK_PART.findall(mask)
    places = [i for i, part in enumerate(parts) if part in ("0", "#")]
    for i in reversed(places):
        cut = 0 if i == places[0] else -1
        digits, parts[i] = digits[:cut], digits[cut:] or parts[i].strip("#")
    return "".join(part.strip('"\\') for part in parts)


@cache
def _currency(form: str) -> str:
    """The currency in a number format. `[$-409]` is a language, and `_€` a space as wide as the sign."""
    form = re.sub(r"\[\$-.*?\]|_.", "", form)
    if named := re.search(r'\[\$([^]-]+)|" ?([A-Z]{3}|[A-Z]+\$) ?"', form):
        return f"{named[1] or named[2]} "
    return next((sign for sign in form if unicodedata.category(sign) == "Sc"), "")
