"""Find a row of totals at the end of `_dq_cells`, by its label and by its numbers."""

import math
import re

import duckdb

from dq_plugin.db import sqlfiles
from dq_plugin.db.parsers import any_amount
from dq_plugin.loading.markers import MARKERS

_FOOTER_ROWS = 10  # A total and the remarks below it.
TAIL_ROWS = 2 * _FOOTER_ROWS + 1
"""So many last rows show of most files that they have no total."""
_MANY_TERMS = 4  # The sum of fewer numbers often comes next by chance: 10, 20, 30.
ROUNDING = 1e-3  # The terms may have been rounded after they were summed.
_PLAIN = re.compile(r"-?\d+(\.\d\d?)?")
WORDS = r"(sub-?|sous-)?tota+l(s|es?|en)?|sum|(zwischen)?summe|(ins)?gesamt|razem|итого|всего|合計|合计"
TOTAL = re.compile(rf"((grand|report|overall|sub)[ -])?({WORDS})( ?\(\d.*\))? ?:?", re.IGNORECASE)
# These also occur in records, as in Total Energies.
_LABEL = re.compile(rf"\b({WORDS}|overall|somme|suma|gesamt\w+)\b|^all\b", re.IGNORECASE)
_STATISTIC = re.compile(r"\b(average|avg|mean|median|count|min(imum)?|max(imum)?)\b", re.IGNORECASE)
TRAILER = re.compile(
    r"(trailer|trlr?|footer|eof|end of \w+|(row|record|line)[ _]?count)[ :=0-9]*", re.IGNORECASE
)
_DATE = re.compile(r"\d[-/.](\d\d?|[A-Za-z]{3})[-/.]\d\d")


def may_have_total(con: duckdb.DuckDBPyConnection, rows: int) -> bool:
    """As far as can be told when `_dq_cells` has only the end of a CSV file."""
    return rows < TAIL_ROWS or find_total(con, rows, typed=False, is_whole=False) is not None


def find_total(con: duckdb.DuckDBPyConnection, rows: int, typed: bool, is_whole: bool = True) -> int | None:
    """The number of the first total that has only remarks and other summaries below it."""
    query = f"SELECT COLUMNS('^c') FROM temp._dq_cells WHERE number >= {rows - _FOOTER_ROWS}"
    tail = con.execute(query).fetchall()
    found = None
    for number, row, above in zip(range(rows, 0, -1), tail[::-1], [*tail[-2::-1], ()], strict=False):
        texts = list(filter(None, row))
        is_remark = len(texts) < 2 and not re.fullmatch(r"\W*\d[\W\d]*", "".join(texts))
        labelled = any(map(_LABEL.search, texts))
        # A total's row lacks the key that starts a record.
        keyless = any(text for text in above[: row.index(texts[0])]) if texts else False
        cells = [f"{'typed_' * typed}c{i}" for i, text in enumerate(row) if text and re.search(r"\d", text)]
        may_be_sum = (
            cells and not is_remark and (labelled or keyless or _is_large(tail[: len(tail) - rows + number]))
        )
        is_named = texts and TOTAL.fullmatch(texts[0])
        if is_named or (may_be_sum and _adds_up(con, number, cells, labelled, keyless, is_whole)):
            found = number
        elif not (is_remark or labelled or _STATISTIC.search(texts[0])):
            break
    return found


def resembles_records(con: duckdb.DuckDBPyConnection, row: list[str]) -> bool:
    """Whether a row is filled in like the last ones. Its sums may yet show it to be a total."""
    last = f"SELECT COLUMNS('^c') FROM temp._dq_cells ORDER BY number DESC LIMIT {_FOOTER_ROWS}"
    above, texts = con.execute(last).fetchall(), list(filter(None, row))
    label, fewest = texts[0], min((sum(map(bool, each)) for each in above), default=0)
    if label.endswith(":") or any(each.fullmatch(label) for each in (TOTAL, TRAILER, _STATISTIC)):
        return False
    if 2 * len(texts) <= fewest or (
        len(texts) < fewest and (_LABEL.search(label) or _STATISTIC.search(label))
    ):
        return False
    for place, (own, *others) in enumerate(zip(row, *above, strict=False)):
        values = [text for text in others if text and text not in MARKERS]
        # A word stands where the others have their keys, or a count where they have dates.
        for kind in (_DATE, re.compile(r"\d")) if place == row.index(label) else (_DATE,):
            if (
                own not in ("", *MARKERS)
                and values
                and all(map(kind.search, values))
                and not kind.search(own)
            ):
                return False
    return True


def _is_large(rows: list[tuple[str | None, ...]]) -> bool:
    """Most records fail this test, which needs no query: a total is at least the sum of its last terms."""
    for *above, own in zip(*rows, strict=True):
        terms = [float(text) for text in above if _PLAIN.fullmatch(text or "")]
        if _PLAIN.fullmatch(own or "") and abs(float(own or 0)) < abs(sum(terms)) * (1 - ROUNDING):
            return False
    return len(rows) > _MANY_TERMS


def _adds_up(
    con: duckdb.DuckDBPyConnection,
    number: int,
    cells: list[str],
    labelled: bool,
    keyless: bool,
    is_whole: bool,
) -> bool:
    """Whether more of a row's numbers are the sums of their columns than chance would explain."""
    # Trying the nearest rows first spares most files a reading of the whole table.
    nearest = _sums(con, cells, number - _FOOTER_ROWS, number)
    large = {cell for cell, own, total, _ in nearest if abs(own) >= abs(total) * (1 - ROUNDING)}
    numbers = {cell for cell, *_ in nearest}
    if not numbers or not (labelled or keyless or large == numbers):
        return False
    if not is_whole:
        return True
    terms = {
        cell: count
        for cell, own, total, count in _sums(con, sorted(numbers), 1, number)
        # Subtotals double the sum. Rows that are numbered 1, 2, 3 only seem to add up.
        if any(math.isclose(own * times, total, rel_tol=ROUNDING) for times in (1, 1 + labelled))
        if count > 1 and not own == number == 3
    }
    many = max(terms.values(), default=0) >= _MANY_TERMS
    if labelled or keyless:
        # Its other numbers may be counts or averages.
        return len(terms) >= len(numbers) / 2 or (labelled and many)
    return many and len(terms) == len(numbers)


def _sums(
    con: duckdb.DuckDBPyConnection, cells: list[str], start: int, number: int
) -> list[tuple[str, float, float, int]]:
    query = sqlfiles.query(
        "loading/sums_above", cells=", ".join(cells), start=start, number=number, amounts=amounts()
    )
    return con.execute(query).fetchall()


def amounts() -> str:
    """SQL for the two values of `cell`. The columns have no types yet, so either decimal mark is tried."""
    return ", ".join(
        f"CASE WHEN {each.fits('cell')} THEN {each.value('cell')} END" for each in map(any_amount, ".,")
    )
