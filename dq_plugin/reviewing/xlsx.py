"""Write sheets for review as an .xlsx file."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from xlsxwriter import Workbook

from dq_plugin.reviewing.cells import Cell, as_number, as_shown
from dq_plugin.reviewing.stamps import ORIGINS_SHEET, STAMP, Origin, Stamp

VERDICT, REASON = 1, 2
"""The positions of these columns in every sheet. The key is first."""

_LONGEST_TITLE = 31
_MEASURED_ROWS = 200
"""A column's width is taken from its first rows."""
_NARROWEST, _WIDEST, _VERDICT_WIDTH, _REASON_WIDTH = 8, 32, 12, 60
"""In characters. The key, the verdict, the reason and the suggestion then fit a laptop's screen."""
_LINE_HEIGHT, _MOST_LINES = 15, 12
"""In points. A row of more lines would fill the screen."""
_SHOWN_IN_FULL = 1e11
"""From here on, the format General shows a number with an exponent."""

_FORMATS = {
    **dict.fromkeys(("text", "instant"), "@"),
    **dict.fromkeys(("number", "float"), "General"),
    "date": "yyyy-mm-dd",
    "moment": "yyyy-mm-dd hh:mm:ss",
    "whole": "0",
    "large": "0.00",
}
_RULED = {"bottom": 1, "bottom_color": "#FFFFFF"}
_LOOKS: dict[str, dict[str, object]] = {
    "plain": {},
    "key": {"align": "left"},
    "suspect": {"bg_color": "#FFD966", **_RULED},
    "verdict": {"bg_color": "#DDEBF7", **_RULED},
    "reason": {"text_wrap": True},
    "heading": {"bg_color": "#1F3864", "font_color": "#FFFFFF", "bold": True, **_RULED},
    "stamp": {"font_color": "#A6A6A6", "align": "fill"},
}

Style = Callable[[str, str], Any]
"""The workbook's format for a look and a kind of value."""


class Row(NamedTuple):
    """The cells under an origin's headings, and the positions of those to highlight."""

    cells: Sequence[Cell]
    suspects: Collection[int]
    stamp: Stamp


@dataclass(frozen=True)
class Sheet:
    """`rows` is read once, and has at most `size` rows. `verdicts` are the choices of the drop-down."""

    title: str
    instruction: Sequence[str]
    verdicts: Sequence[str]
    origin: Origin
    size: int
    rows: Iterable[Row]


def write_workbook(path: Path, sheets: Sequence[Sheet]) -> list[int]:
    """Gives each sheet's number of rows. They pass through files in the folder of `path`."""
    with Workbook(path, {"constant_memory": True, "tmpdir": path.parent}) as book:

        @cache
        def style(look: str, form: str) -> Any:
            return book.add_format({"valign": "top", "num_format": _FORMATS[form], **_LOOKS[look]})

        pages = map(book.add_worksheet, _titles([each.title for each in sheets]))
        counts = [_fill(page, sheet, style) for page, sheet in zip(pages, sheets, strict=True)]
        if not sheets:
            book.add_worksheet("review").write_string(0, 0, "There is nothing to review.")
        origins = book.add_worksheet(ORIGINS_SHEET)
        origins.hide()
        for number, sheet in enumerate(sheets):
            for place, text in enumerate(sheet.origin.cells()):
                _write(origins, number, place, (text, "text"), "plain", style)
    return counts


def _fill(page: Any, sheet: Sheet, style: Style) -> int:
    headings, top = [*sheet.origin.headings, STAMP], len(sheet.instruction)
    looks = ["plain"] * (len(headings) - 1) + ["stamp"]
    looks[0], looks[VERDICT], looks[REASON] = "key", "verdict", "reason"
    first = list(islice(rows := iter(sheet.rows), _MEASURED_ROWS))
    for number, line in enumerate(sheet.instruction):
        _write(page, number, 0, (line, "text"), "plain", style)
    for place, (heading, width) in enumerate(zip(headings, _widths(headings, first), strict=True)):
        page.set_column(place, place, width)
        _write(page, top, place, (heading, "text"), "heading", style)
    last = top
    for last, (cells, suspects, stamp) in enumerate(chain(first, rows), start=top + 1):
        if (lines := _lines(cells[REASON][0] or "")) > 1:
            page.set_row(last, lines * _LINE_HEIGHT)
        for place, cell in enumerate([*cells, (str(stamp), "text")]):
            _write(page, last, place, cell, "suspect" if place in suspects else looks[place], style)
    page.freeze_panes(top + 1, REASON)
    page.set_selection(top + 1, VERDICT, top + 1, VERDICT)
    # The range has the stamps, so that a sort takes them along.
    page.autofilter(top, 0, last, len(headings) - 1)
    if sheet.verdicts and last > top:
        advice = f"Choose {' or '.join(sheet.verdicts)}, or leave it empty."
        choices = {"validate": "list", "source": list(sheet.verdicts), "error_message": advice}
        page.data_validation(top + 1, VERDICT, last, VERDICT, choices)
    # Excel would otherwise offer to turn each code into a number.
    page.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    page.hide_gridlines(0)
    page.set_landscape()
    page.fit_to_pages(1, 0)
    return last - top


def _write(page: Any, row: int, place: int, cell: Cell, look: str, style: Style) -> None:
    """In a cell of text, nothing is computed, even if it is typed later."""
    text, kind = cell
    if not text:
        page.write_blank(row, place, None, style(look, kind))
    elif kind != "text" and (number := as_number(text, kind)) is not None:
        form = kind if abs(number) < _SHOWN_IN_FULL else "whole" if number.is_integer() else "large"
        page.write_number(row, place, number, style(look, form))
    else:
        page.write_string(row, place, as_shown(text), style(look, "text"))


def _lines(reason: str) -> int:
    """LibreOffice does not always fit a row to its wrapped text when it opens a file."""
    return min(sum(1 + len(line) // _REASON_WIDTH for line in reason.split("\n")), _MOST_LINES)


def _widths(headings: Sequence[str], rows: Sequence[Row]) -> list[int]:
    widths = []
    for i, heading in enumerate(headings[:-1]):
        longest = max((len(row.cells[i][0] or "") for row in rows), default=0)
        # A heading is bold, and has the filter's button beside it.
        widths.append(
            max(
                min(max(longest + 2, len(heading) + 4), _REASON_WIDTH if i == REASON else _WIDEST), _NARROWEST
            )
        )
    widths[VERDICT] = _VERDICT_WIDTH
    if "note" in headings:
        widths[headings.index("note")] = _WIDEST
    return [*widths, len(STAMP) + 4]


def _titles(wanted: Sequence[str]) -> list[str]:
    """Distinct names that Excel allows.

    >>> _titles(["a/b", "A:B", "history"])
    ['a b', 'A B 2', 'history 2']
    """
    titles, taken = [], {"history", ORIGINS_SHEET}
    for each in wanted:
        stem = re.sub(r"[][:*?/\\'\U00010000-\U0010ffff]|_(?=x[0-9A-Fa-f]{1,4}_)", " ", as_shown(each))
        stem = " ".join(stem.split()) or "sheet"
        title, repeat = stem[:_LONGEST_TITLE].strip(), 1
        while title.casefold() in taken:
            repeat += 1
            title = f"{stem[: _LONGEST_TITLE - len(f' {repeat}')]} {repeat}"
        taken.add(title.casefold())
        titles.append(title)
    return titles
