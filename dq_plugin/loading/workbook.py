"""Write a worksheet as CSV, so that both formats give the same table."""

import codecs
import csv
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, time, timedelta
from itertools import islice
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import ParseError, iterparse
from zipfile import BadZipFile

from dq_plugin.db.errors import DataError
from dq_plugin.db.wording import listed
from dq_plugin.loading.formats import number_text
from dq_plugin.loading.layout import TYPED
from dq_plugin.loading.sources import Source

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
# A cell's attributes, its formula, and its saved value if it has one.
_FORMULA = re.compile(
    rb"<(?:\w+:)?c\b([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*<[^>]*>)\s*(<(?:\w+:)?v\b[^>]*>([^<]*))?"
)


def copy_sheet(source: Source, wanted: str | None, copy: IO[bytes]) -> list[str]:
    """Write one sheet's values, and return notes for the user."""
    with workbook_reader(source) as reader:
        sheet, *others = pick_sheets(reader.wb, source.path, wanted)
        out = csv.writer(codecs.getwriter("utf-8")(copy), lineterminator="\n", quoting=csv.QUOTE_ALL)
        out.writerows(sheet_rows(reader, sheet, source.path))
    copy.flush()
    if others:
        return [f'Read sheet "{sheet.title}" and not {_titles(others)}. --sheet picks another.']
    return []


@contextmanager
def workbook_reader(source: Source) -> Iterator[Any]:
    """openpyxl's reader. Damage that shows while the block reads is reported as the file's."""
    try:
        with warnings.catch_warnings():
            # It warns of styles and validations that it would lose on saving, which we never do.
            warnings.filterwarnings("ignore", module="openpyxl")
            yield _read(source.content)
    except DataError:
        raise
    except (BadZipFile, LookupError, OSError, ParseError, ValueError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise DataError(
            f"{source.path} is damaged, or is no .xlsx workbook. Save it as .xlsx or CSV."
        ) from None


def sheet_rows(reader: Any, sheet: Any, path: Path) -> Iterator[list[str]]:
    """Every row of a sheet as texts, the empty ones too. A number has a second spelling after `TYPED`."""
    # Reading row by row, openpyxl tells of neither merged cells nor formulas.
    xml = reader.archive.read(sheet._worksheet_path)
    _require_results(path, xml, reader.archive.read(reader.parser.workbook_part_name))
    return _unmerged(([_text(cell) for cell in row] for row in sheet.rows), _MERGED.findall(xml))


def _read(content: IO[bytes]) -> Any:
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.xml.constants import SHARED_STRINGS

    def read_strings() -> None:
        """openpyxl's own drops the _x005F_ that tells the text _x000D_ from a line break."""
        if part := reader.package.find(SHARED_STRINGS):
            for _, node in iterparse(reader.archive.open(part.PartName[1:])):
                if node.tag.endswith("}si"):
                    runs = node.findall("{*}t") + node.findall("{*}r/{*}t")
                    reader.shared_strings.append("".join(run.text or "" for run in runs))
                    node.clear()

    reader = ExcelReader(content, read_only=True, data_only=True, keep_links=False)
    reader.read_strings = read_strings
    reader.read()
    for sheet in reader.wb.worksheets:
        # Some writers state a wrong size, and rows past it would be dropped.
        sheet.reset_dimensions()
    return reader


def pick_sheets(book: Any, path: Path, wanted: str | None) -> list[Any]:
    """The sheet asked for, or else every visible one that holds a value, the likeliest first."""
    if wanted is not None:
        if named := [s for s in book.worksheets if s.title.casefold() == wanted.casefold()]:
            return named
        raise DataError(f'{path} has no sheet "{wanted}". --sheet takes {_titles(book.worksheets)}.')
    filled = [sheet for sheet in book.worksheets if any(map(any, sheet.values))]
    if not filled:
        raise DataError(f"{path} is empty.")
    if not (visible := [sheet for sheet in filled if sheet.sheet_state == "visible"]):
        raise DataError(f"{path} has values only in hidden sheets. --sheet takes {_titles(filled)}.")
    # A cover sheet has one value to a row.
    return sorted(visible, key=lambda s: all(sum(map(bool, row)) < 2 for row in islice(s.values, 50)))


def _titles(sheets: list[Any]) -> str:
    return listed(f'"{sheet.title}"' for sheet in sheets)


def _require_results(path: Path, sheet: bytes, book: bytes) -> None:
    """A program that writes formulas cannot compute them. It saves no result, or 0 for each."""
    formulas = _FORMULA.findall(sheet) if re.search(rb"[<:]f[ >/]", sheet) else []
    unsaved = [cell for cell, tag, result in formulas if not (result or (tag and b'"str"' in cell))]
    if re.search(rb'fullCalcOnLoad="(1|true)"', book) and all(result == b"0" for *_, result in formulas):
        unsaved = [cell for cell, *_ in formulas]
    if unsaved:
        found = re.search(r'\br="(\w+)"', unsaved[0].decode())
        raise DataError(
            f"{f'Cell {found[1]}' if found else 'A cell'} of {path} has a formula with no saved result.\n"
            "Open the workbook in a spreadsheet program, let it calculate, and save it."
        )


def _unmerged(rows: Iterable[list[str]], ranges: list[bytes]) -> Iterator[list[str]]:
    """Repeat a merged cell's value in the cells that it covers, and drop the empty cells that end a row.

    Merging also serves for layout. So an empty row stays empty, a row's only value is a heading and is not
    spread sideways, and no value is spread into a column that has had none of its own.
    """
    from openpyxl.utils import range_boundaries

    starting = defaultdict(list)
    for each in ranges:
        left, top, right, bottom = range_boundaries(each.decode())
        starting[top].append((left - 1, right, bottom))
    merged: list[tuple[int, int, int, str]] = []
    used: set[int] = set()
    for number, row in enumerate(rows, start=1):
        merged = [each for each in merged if each[2] >= number]
        merged += [(*each, row[each[0]]) for each in starting[number] if each[0] < len(row)]
        if ranges and (own := {i for i, text in enumerate(row) if text}):
            used |= own
            for left, right, _, text in merged:
                row += [""] * (right - len(row))
                for i in used.intersection(range(left, right)) if own != {left} else ():
                    row[i] = text
        while row and not row[-1]:
            row.pop()
        yield row


def _text(cell: Any) -> str:
    match cell.value:
        case None:
            return ""
        case bool(value):
            return str(value).upper()
        case int(value) | float(value):
            return number_text(value, cell.number_format)
        case datetime() as value if value.time() == time():
            return str(value.date())
        case timedelta() as value:
            return f"{value}{TYPED}{value // timedelta(microseconds=1)} microseconds"
        case str(value) if "_x" in value:
            units = re.sub("_x([0-9A-Fa-f]{4})_", lambda found: chr(int(found[1], 16)), value)
            # A character beyond 16 bits is written as two.
            return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        case value:
            return str(value)
