"""Write sheets for review as an .xlsx file."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from itertools import chain, islice, repeat
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

from xlsxwriter import Workbook

from dq_plugin.reviewing.cells import Cell, as_shown
from dq_plugin.reviewing.pages import Page, save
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
    """Gives each sheet's number of rows. They pass through a file in the folder of `path`."""
    frame = BytesIO()
    with TemporaryFile(dir=path.parent) as spool:
        with Workbook(frame, {"in_memory": True}) as book:

            @cache
            def style(look: str, form: str) -> int:
                form_of = {"valign": "top", "num_format": _FORMATS[form], **_LOOKS[look]}
                return int(book.add_format(form_of)._get_xf_index())

            pages, counts = [], []
            for title, sheet in zip(_titles([each.title for each in sheets]), sheets, strict=True):
                pages.append(page := Page(spool, style))
                counts.append(_fill(book.add_worksheet(title), page, sheet))
            if not sheets:
                book.add_worksheet("review")
                pages.append(page := Page(spool, style))
                page.add([("There is nothing to review.", "text")], ["plain"])
            book.add_worksheet(ORIGINS_SHEET).hide()
            pages.append(page := Page(spool, style))
            for sheet in sheets:
                page.add([(text, "text") for text in sheet.origin.cells()], repeat("plain"))
        save(path, frame, pages)
    return counts


def _fill(frame: Any, page: Page, sheet: Sheet) -> int:
    headings, top = [*sheet.origin.headings, STAMP], len(sheet.instruction)
    looks = ["plain"] * (len(headings) - 1) + ["stamp"]
    looks[0], looks[VERDICT], looks[REASON] = "key", "verdict", "reason"
    first = list(islice(rows := iter(sheet.rows), _MEASURED_ROWS))
    for line in sheet.instruction:
        page.add([(line, "text")], ["plain"])
    page.add([(heading, "text") for heading in headings], repeat("heading"))
    for cells, suspects, stamp in chain(first, rows):
        own = looks.copy()
        for place in suspects:
            own[place] = "suspect"
        lines = _lines(cells[REASON][0] or "")
        page.add([*cells, (str(stamp), "text")], own, lines * _LINE_HEIGHT if lines > 1 else None)
    last = page.rows - 1
    for place, width in enumerate(_widths(headings, first)):
        frame.set_column(place, place, width)
    frame.freeze_panes(top + 1, REASON)
    frame.set_selection(top + 1, VERDICT, top + 1, VERDICT)
    # The range has the stamps, so that a sort takes them along.
    frame.autofilter(top, 0, last, len(headings) - 1)
    if sheet.verdicts and last > top:
        advice = f"Choose {' or '.join(sheet.verdicts)}, or leave it empty."
        choices = {"validate": "list", "source": list(sheet.verdicts), "error_message": advice}
        frame.data_validation(top + 1, VERDICT, last, VERDICT, choices)
    # Excel would otherwise offer to turn each code into a number.
    frame.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    frame.hide_gridlines(0)
    frame.set_landscape()
    frame.fit_to_pages(1, 0)
    return last - top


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
        title, number = stem[:_LONGEST_TITLE].strip(), 1
        while title.casefold() in taken:
            number += 1
            title = f"{stem[: _LONGEST_TITLE - len(f' {number}')]} {number}"
        taken.add(title.casefold())
        titles.append(title)
    return titles
