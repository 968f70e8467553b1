"""Read a worksheet's cells as texts. openpyxl makes objects of them, which takes several times as long."""

import re
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from functools import lru_cache
from io import BytesIO
from typing import Any
from xml.etree.ElementTree import Element, iterparse

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils import column_index_from_string
from openpyxl.utils.datetime import from_excel, from_ISO8601
from openpyxl.xml.constants import SHEET_MAIN_NS

from dq_plugin.loading.formats import number_text
from dq_plugin.loading.layout import TYPED

_ROW, _VALUE, _INLINE, _TEXT, _RUN = (f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("row", "v", "is", "t", "r"))
_REMEMBERED = 2**16
"""So many distinct cells keep their texts, which is enough for a sheet's dates and codes."""


def read_rows(xml: bytes, sheet: Any, shared: list[str]) -> Iterator[list[str]]:
    """Every row of a sheet's XML, with those that it leaves out as empty. `shared` has the shared strings."""
    book = sheet.parent

    @lru_cache
    def form(style: int) -> str:
        return str(ReadOnlyCell(sheet, 1, 1, None, style_id=style).number_format)

    @lru_cache(_REMEMBERED)
    def text(kind: str | None, style_id: str | None, saved: str) -> str:
        match kind:
            case "s":
                return _unescaped(shared[int(saved)])
            case "b":
                return "TRUE" if int(saved) else "FALSE"
            case "d":
                return _time_text(from_ISO8601(saved))
            case "n" | None:
                number, style = (
                    int(saved) if saved.lstrip("-").isdigit() else float(saved),
                    int(style_id or 0),
                )
                if style not in book._date_formats:
                    return number_text(number, form(style))
                try:
                    return _time_text(from_excel(number, book.epoch, style in book._timedelta_formats))
                except (OverflowError, ValueError):
                    return "#VALUE!"
        return _unescaped(saved)

    count = 0
    for _, row in iterparse(BytesIO(xml)):
        if row.tag != _ROW:
            continue
        while (count := count + 1) < float(row.get("r", 0)):
            yield []
        texts: list[str] = []
        for cell in row:
            if (kind := cell.get("t")) == "inlineStr":
                found = _unescaped(string_text(cell.find(_INLINE)))
            else:
                found = text(kind, cell.get("s"), saved) if (saved := cell.findtext(_VALUE)) else ""
            name = cell.get("r")
            if not name or (place := column_index_from_string(name.rstrip("0123456789")) - 1) == len(texts):
                texts.append(found)
            else:
                texts += [""] * (place + 1 - len(texts))
                texts[place] = found
        row.clear()
        yield texts


def string_text(string: Element | None) -> str:
    """A string's text, which may come in runs of several fonts. A phonetic guide is no part of it."""
    text = ""
    for part in () if string is None else string:
        text += (part.text if part.tag == _TEXT else part.findtext(_TEXT) if part.tag == _RUN else "") or ""
    return text


def _time_text(value: object) -> str:
    if isinstance(value, timedelta):
        return f"{value}{TYPED}{value // timedelta(microseconds=1)} microseconds"
    return str(value.date() if isinstance(value, datetime) and value.time() == time() else value)


def _unescaped(text: str) -> str:
    if "_x" not in text:
        return text
    units = re.sub("_x([0-9A-Fa-f]{4})_", lambda found: chr(int(found[1], 16)), text)
    # A character beyond 16 bits is written as two.
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
