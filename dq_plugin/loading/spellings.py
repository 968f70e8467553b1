"""Tell whether the cells of a column that fits a type are all written in one way."""

import re
from collections.abc import Iterator

import duckdb

from dq_plugin.db.parsers import PLAIN_NUMBERS, WHOLE_NUMBERS, Parser

Habits = Iterator[tuple[object, object]]
"""Each choice that a text shows its writer to have made, and what was chosen."""

_NEGATIVE = re.compile("[-\u2212()]")


def two_ways(
    con: duckdb.DuckDBPyConnection, table: str, cell: str, parser: Parser, *, in_workbook: bool = False
) -> str | None:
    """Name two cells that are written in different ways, such as 12 and $12, if the column has any."""
    if parser is WHOLE_NUMBERS:
        return None
    if parser is PLAIN_NUMBERS:
        shapes = f"SELECT min({cell}) AS text FROM {table} GROUP BY contains({cell}, 'E+')"
    else:
        # Of the digits, only a leading zero tells anything. Each step leaves fewer texts for the slower next.
        texts = f"SELECT DISTINCT {cell} AS text FROM {table}"
        fewer = f"SELECT min(text) AS text FROM ({texts}) GROUP BY translate(text, '23456789', '11111111')"
        shape = r"regexp_replace(translate(text, '23456789', '11111111'), '\B0', '1', 'g')"
        shapes = f"SELECT min(text) AS text FROM ({fewer}) GROUP BY {shape}"
    first: dict[object, tuple[object, str]] = {}
    found = [text for (text,) in con.execute(f"FROM ({shapes}) ORDER BY text").fetchall() if text]
    is_padded = any(re.match(r"[^\d.,]*0\d", text) for text in found)
    for text in found:
        if parser.kind == "numbers":
            habits = _number_habits(text, parser.convention, is_padded)
        else:
            # A workbook's midnight comes without its time of day.
            habits = _other_habits(re.sub(r" \d\d:\d\d:[\d.]+$", "", text) if in_workbook else text)
        for choice, chosen in habits:
            earlier, example = first.setdefault(choice, (chosen, text))
            if earlier != chosen:
                return f"{example!r} and {text!r}"
    return None


def _number_habits(text: str, decimal: str | None, is_padded: bool) -> Habits:
    """How many decimals a number has is no habit: 12 and 12.5 come from one writer."""
    figures = re.search(r"[.,]?\d(.*\d)?", text)
    around = text.replace(figures[0], "0") if figures else text
    yield "unit", re.sub(r"[+\s]", "", _NEGATIVE.sub("", around))
    # A spreadsheet shortens a long number to 1.23457E+11, and so spoils it. Other exponents lose nothing.
    yield "shortened", "E+" in text
    if not figures:
        return
    if re.search("[1-9]", text):  # Zero has no sign.
        yield ("sign", bool(_NEGATIVE.search(around))), around
    whole = re.split(f"[eE{decimal}]", figures[0])[0]
    if is_padded:
        yield "width", len(text)
    if len(whole) > 3:
        yield "thousands", re.sub(r"\d", "", whole)[:1]


def _other_habits(text: str) -> Habits:
    """Programs leave out a fraction of a second that is zero, and an offset changes with the season."""
    text = re.sub(r"(:\d\d)\.\d+", r"\1", text)
    text = re.sub(r"(:\d\d)-", r"\1+", text)
    yield "layout", re.sub(r"[A-Za-z]{2,}", "a", re.sub(r"\d\d?", "9", text))
    for place, part in enumerate(re.findall(r"\d+|[A-Za-z]{2,}", text)):
        if part.isalpha():
            yield ("case", place), (part.isupper(), part.islower())
            if part.lower() not in ("may", "sept", "true", "false"):
                yield ("abbreviated", place), len(part) <= 3
        elif len(part) == 1 or part.startswith("0"):
            yield ("padded", place), len(part) > 1
