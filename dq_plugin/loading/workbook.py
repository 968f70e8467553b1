"""Write a worksheet as CSV, so that both formats give the same table."""

import csv
import re
import warnings
import zlib
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from dq_plugin.db.errors import DataError
from dq_plugin.loading.options import Options


def copy_sheet(path: Path, copy: Path, options: Options) -> list[str]:
    """Write one sheet's values, and return notes for the user."""
    import openpyxl

    try:
        with (
            path.open("rb") as file,
            copy.open("w", encoding="utf-8", newline="") as out,
            warnings.catch_warnings(),
        ):
            # It warns of styles and validations that it would lose on saving, which we never do.
            warnings.filterwarnings("ignore", module="openpyxl")
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            sheet, *others = _sheets(book, path, options.sheet)
            csv.writer(out, lineterminator="\n").writerows(_texts(row, options.decimal) for row in sheet.rows)
    except (BadZipFile, KeyError, ParseError, zlib.error):
        raise DataError(
            f"{path} is damaged, has a password, or is no .xlsx workbook. Save it again as .xlsx or CSV."
        ) from None
    if others:
        return [f'Read sheet "{sheet.title}" and not {_titles(others)}. --sheet picks another.']
    return []


def _sheets(book: Any, path: Path, wanted: str | None) -> list[Any]:
    """The sheet asked for, or else every visible one that holds a value, the likeliest first."""
    for sheet in book.worksheets:
        # Some writers state a wrong size, and rows past it would be dropped.
        sheet.reset_dimensions()
    if wanted is None:
        sheets = [s for s in book.worksheets if s.sheet_state == "visible" and any(map(any, s.values))]
        # A cover sheet has one value to a row.
        sheets.sort(key=lambda s: all(sum(map(bool, row)) < 2 for row in islice(s.values, 50)))
    else:
        sheets = [s for s in book.worksheets if s.title.casefold() == wanted.casefold()]
    if not sheets:
        missing = "visible sheet with values" if wanted is None else f'sheet "{wanted}"'
        raise DataError(f"{path} has no {missing}. --sheet takes {_titles(book.worksheets)}.")
    return sheets


def _titles(sheets: list[Any]) -> str:
    return ", ".join(f'"{sheet.title}"' for sheet in sheets)


def _texts(row: tuple[Any, ...], decimal: str | None) -> list[str]:
    texts = [_text(cell, decimal or ".") for cell in row]
    while texts and not texts[-1]:
        texts.pop()
    return texts


def _text(cell: Any, decimal: str) -> str:
    match cell.value:
        case None:
            return ""
        case bool(value):
            return str(value).upper()
        case int(value) if re.fullmatch("00+", cell.number_format):
            # A code that is stored as 39 and shown as 039.
            return str(value).zfill(len(cell.number_format))
        case float(value):
            return repr(value).replace(".", decimal)
        case datetime() as value if value.time() == time():
            return str(value.date())
        case value:
            return str(value).replace("\r\n", "\n").replace("\r", "\n")
