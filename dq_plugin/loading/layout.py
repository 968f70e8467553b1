"""Find the separator and the header in a file's first rows.

DuckDB's sniffer is no use here: it takes rows that start with # for comments, skips rows that it cannot fit,
and reads a file with one odd line as a single column, all without a word.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, takewhile, zip_longest
from typing import IO

from dq_plugin.db.errors import DataError
from dq_plugin.loading.markers import MARKERS
from dq_plugin.loading.options import Options

MAX_COLUMNS = 10_000
MAX_ROW_BYTES = 2_000_000
TYPED = "\ufffe"
"""In a worksheet's copy, this parts a cell's text from its typed value. XML cannot hold it."""

_HEAD_ROWS = 200
# Commas come last, as they also occur inside the names and numbers of files that use the others.
SEPARATORS = "\t;|,"
_NUMBER_OR_DATE = re.compile(r"(?!(19|20)\d\d$)-?\d[\d\s.,:/-]*[$€£]?|[-(]?[$€£] ?\d[\d.,]*\)?")
# A quoted field, whichever the separator is.
_QUOTED = re.compile(r'(?<![^\s,;|])"[^"]*(""[^"]*)*"(?![^\s,;|])')
_ROW = re.compile(rf'([^"\r\n]+|{_QUOTED.pattern}|")*(\r\n?|\n)?')
_LINE = re.compile(r"[^\r\n]*(\r\n?|\n)|[^\r\n]+")

Lines = list[list[str]]


@dataclass(frozen=True)
class Layout:
    """Where the table is in a file."""

    separator: str
    names: list[str]  # "" for a column with no name
    header: int  # the row with the names, from 1
    first_full: int  # the first row that fills most columns, if the header was guessed and may be a title
    skipped: int  # rows before the first row of data, without empty lines
    fields: int  # in each row of data
    widest: int  # the most fields in any of the first rows, titles included
    titles: list[str]

    def other_header(self) -> str:
        """A line for an error that may come of taking a title for the header."""
        row = self.first_full
        return f"\nIf row {self.header} is a title, use --header {row}." * (row != self.header)


def find_layout(copy: IO[bytes], name: str, options: Options) -> Layout:
    """The layout of a UTF-8 file, which messages call `name`."""
    copy.seek(0)
    head = copy.read(MAX_ROW_BYTES).decode("utf-8-sig", errors="ignore")
    separator = options.separator or _separator(head, options.header or 0)
    rows = _rows(head, separator, options.header or 0)
    if not re.search(r'[^\s,;|"]', head) or not any(map(any, rows)):
        raise DataError(f"{name} is empty.")
    widest = max(map(len, rows))
    if widest > MAX_COLUMNS:
        raise DataError(f"{name} has {widest:,} columns, and the limit is {MAX_COLUMNS:,}.")

    header, first_full = _header(rows, name) if options.header is None else (options.header,) * 2
    if header > len(rows) or (header and not any(rows[header - 1])):
        raise DataError(f"Row {header} of {name} is empty. --header takes the row with the column names.")
    fields = _usual_length(rows[header:])
    names = rows[header - 1] if header else [""] * fields
    named = max((i + 1 for i, text in enumerate(names) if text), default=0)
    return Layout(
        separator=separator,
        names=names,
        header=header,
        first_full=first_full,
        skipped=sum(map(bool, rows[:header])),
        # A separator may end each row, or the header, or both.
        fields=max(fields, named) if fields <= len(names) + 1 else len(names),
        widest=widest,
        titles=[" ".join(filter(None, row)) for row in rows[: max(header - 1, 0)] if any(row)],
    )


def first_row(text: str, separator: str) -> list[str]:
    """The fields of the first row that has any, with a worksheet's typed values."""
    rows = ([cell.strip() for cell in row] for row in _reader(text, separator))
    return next(filter(any, rows), [])


def excerpt(texts: Iterable[str | None]) -> str:
    """A row as a message shows it."""
    text = ", ".join(filter(None, texts))
    return repr(text if len(text) <= 60 else text[:57] + "...")


def _reader(text: str, separator: str) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    lines = (each[0] for each in _LINE.finditer(text))
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")


def _rows(head: str, separator: str, header: int) -> Lines:
    reader = _reader(head, separator)
    return [[cell.partition(TYPED)[0].strip() for cell in row] for row in islice(reader, header + _HEAD_ROWS)]


def _usual_length(rows: Lines) -> int:
    lengths = Counter(len(row) for row in rows if any(row))
    return max(lengths, key=lengths.__getitem__, default=0)


def _separator(head: str, header: int) -> str:
    """The separator that splits the most rows alike, or the first if the file has one column."""
    head = "".join(each[0] for each in islice(_ROW.finditer(head), header + _HEAD_ROWS))
    # What stands within quotes separates nothing.
    head = _QUOTED.sub(lambda field: re.sub(f"[{SEPARATORS}]", ":", field[0]), head)

    def score(separator: str) -> tuple[int, int]:
        rows = [row for row in _rows(head, separator, header)[max(header - 1, 0) :] if any(row)]
        split = [row for row in rows if len(row) > 1]
        if not split:
            return 0, 0
        # In a single column, a decimal comma or a stray semicolon splits rows, but never the header.
        titled = len(rows[0]) == 1
        if titled and (len(split) <= len(rows[rows.index(split[0]) :]) / 2 or not _are_names(split[0])):
            return 0, 0
        length = _usual_length(split)
        alike = sum(len(row) == length for row in split)
        return (0, 0) if titled and alike < 2 else (alike, length if alike == 1 else 0)

    return max(SEPARATORS, key=score)


def _header(rows: Lines, name: str) -> tuple[int, int]:
    """The number, from 1, of the header, and of the first row that is filled in like the table."""
    # One malformed row, with too many fields, must not make the header look like a title.
    length = _usual_length([row for row in rows if len(row) > 1]) or 1
    fullest = max(sum(map(bool, row)) for row in rows if len(row) <= length)
    for number, row in enumerate(rows, start=1):
        # pandas and R leave the first column without a name.
        index = number == 1 and len(row) == fullest > 1 and all(row[1:])
        if index or sum(map(bool, row)) > fullest / 2:
            break
    # A header that leaves many columns unnamed looks like a title too.
    adjoining = takewhile(lambda above: any(rows[above - 1]), range(number - 1, 0, -1))
    full = number
    number = min((n for n in adjoining if _may_head(rows[n - 1], row, rows[number:])), default=number)
    if value := next(filter(_NUMBER_OR_DATE.fullmatch, rows[number - 1]), None):
        raise DataError(
            f"Row {number} of {name} holds {value!r}, which looks like data and not a column name.\n"
            f"Give the row that has the names with --header, or --header 0 if none does. "
            f"If these are names, that is --header {number}."
        )
    return number, full if _are_names(row) else number


def _may_head(upper: list[str], row: list[str], below: Lines) -> bool:
    """Whether a sparse row holds names, and nothing shows that the full row under it is the header."""
    if sum(map(bool, upper)) < 2 or not _are_names(upper) or any(text.endswith(":") for text in upper):
        return False
    if not _are_names(row):
        return True
    # A word above numbers or dates is their name. The code V58.1 above 250.00 is not.
    for name, text, *cells in zip_longest(upper, row, *below, fillvalue=""):
        numbers = [bool(_NUMBER_OR_DATE.fullmatch(cell)) for cell in cells if cell]
        is_word = text and text not in MARKERS and not (name and re.search(r"\d", text))
        if is_word and sum(numbers) > len(numbers) / 2:
            return False
    return True


def _are_names(row: list[str]) -> bool:
    return not any(map(_NUMBER_OR_DATE.fullmatch, row))
