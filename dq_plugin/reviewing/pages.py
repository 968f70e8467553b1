"""Write the cells of a workbook's sheets as XML, and put them into the frame that XlsxWriter has made.

XlsxWriter writes the styles, filters and all the rest. Its own cells take several times as long.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import IO
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

from xlsxwriter.utility import xl_col_to_name

from dq_plugin.reviewing.cells import Cell, as_number, as_shown

_SHOWN_IN_FULL = 1e11
"""From here on, the format General shows a number with an exponent."""
_REMEMBERED = 2**16
"""So many distinct cells keep their XML, which is enough for a sheet's dates and codes."""
_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")
_BLOCK = 2**20

Style = Callable[[str, str], int]
"""The number of the workbook's format for a look and a kind of value."""


class Page:
    """A sheet's rows. They go to the end of `spool`, so a page is finished before the next begins."""

    def __init__(self, spool: IO[bytes], style: Style) -> None:
        self.rows = 0
        self._spool, self._style, self._start, self._size = spool, style, spool.tell(), 0
        self._columns = ["A"]
        self._cell = lru_cache(_REMEMBERED)(self._cell_xml)

    def add(self, cells: Sequence[Cell], looks: Iterable[str], height: int | None = None) -> None:
        """Add a row. Its height is in points."""
        self.rows += 1
        self._columns += map(xl_col_to_name, range(len(self._columns), len(cells)))
        number, contents = str(self.rows), map(self._cell, cells, looks)
        xml = "".join([f'<c r="{x}{number}"{y}' for x, y in zip(self._columns, contents, strict=False)])
        size = f' ht="{height}" customHeight="1"' if height else ""
        self._size += self._spool.write(f'<row r="{number}"{size}>{xml}</row>'.encode())

    def write(self, frame: str, out: IO[bytes]) -> None:
        """Write the XML of an empty sheet, with these rows in it."""
        before, after = frame.split("<sheetData/>")
        extent = f'<dimension ref="A1:{self._columns[-1]}{max(self.rows, 1)}"/>'
        out.write(f"{re.sub('<dimension [^>]*>', extent, before)}<sheetData>".encode())
        self._spool.seek(self._start)
        for left in range(self._size, 0, -_BLOCK):
            out.write(self._spool.read(min(left, _BLOCK)))
        out.write(f"</sheetData>{after}".encode())

    def _cell_xml(self, cell: Cell, look: str) -> str:
        """What follows a cell's address. A cell of text computes nothing, even if it is typed later."""
        text, kind = cell
        if not text:
            return f' s="{self._style(look, kind)}"/>'
        if kind != "text" and (number := as_number(text, kind)) is not None:
            form = kind if abs(number) < _SHOWN_IN_FULL else "whole" if number.is_integer() else "large"
            return f' s="{self._style(look, form)}"><v>{number:.16G}</v></c>'
        text = escape(_ESCAPE.sub("_x005F_", as_shown(text)))
        space = "" if text == text.strip() else ' xml:space="preserve"'
        return f' s="{self._style(look, "text")}" t="inlineStr"><is><t{space}>{text}</t></is></c>'


def save(path: Path, frame: IO[bytes], pages: Sequence[Page]) -> None:
    """`frame` is a workbook with an empty sheet for each page."""
    parts = {f"xl/worksheets/sheet{number}.xml": page for number, page in enumerate(pages, start=1)}
    with ZipFile(frame) as empty, ZipFile(path, "w", ZIP_DEFLATED) as book:
        for name in empty.namelist():
            with book.open(name, "w") as out:
                if name in parts:
                    parts[name].write(empty.read(name).decode(), out)
                else:
                    out.write(empty.read(name))
