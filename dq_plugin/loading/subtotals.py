"""Find the rows among the records in `_dq_cells` that are none: subtotals, trailers and repeated headers."""

import math
import re
from collections import defaultdict, deque
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from dq_plugin.db import sqlfiles
from dq_plugin.db.quoting import literal
from dq_plugin.loading.layout import Layout
from dq_plugin.loading.totals import ROUNDING, TOTAL, TRAILER, WORDS, amounts
from dq_plugin.loading.usual import Usual

_LABEL_COLUMNS = 3  # Only the names of its groups precede a label, and each column more slows every load.
_LEAST_SHOWN = 1 / 3  # of the labelled rows. The others may be two more levels of totals.
_MANY_ROWS = 10  # A record's number often equals a smaller count by chance.
_UNCOUNTED = 2  # A trailer's count may take in the header and the trailer itself.
_MOST_GROUPS = 100  # A total of totals is sought over so many, which keeps the time linear.
_JOINT = "\x1f"  # parts a staged row's cells

Key = tuple[int, str]
"""A column's place, and a decimal mark to read it by."""
Sums = dict[Key, tuple[float | None, float, int]]
"""A row's own number, and the sum and the count of those since the last label."""


class _Tally(dict[Key, tuple[float, int]]):
    """The sum and the count of the records' numbers, down to some row."""

    def __missing__(self, key: Key) -> tuple[float, int]:
        return 0, 0

    def plus(self, more: dict[Key, tuple[float, int]]) -> "_Tally":
        return _Tally(self | {key: (self[key][0] + x, self[key][1] + n) for key, (x, n) in more.items()})

    def terms(self, own: dict[Key, float], start: "_Tally") -> int:
        """Of how many numbers since `start` a row has the sum. Half of its own may be counts or averages."""
        equal = [x for x in own if math.isclose(own[x], self[x][0] - start[x][0], rel_tol=ROUNDING)]
        if 2 * len({place for place, _ in equal}) < len({place for place, _ in own}):
            return 0
        return max((self[key][1] - start[key][1] for key in equal), default=0)


@dataclass
class _Row:
    """A row with a label that a total or a trailer may have. So may a record, as Total Energies shows."""

    number: int
    cells: list[str | None]
    place: int  # the label's
    kind: str
    is_plain: bool  # The label says no more than Total or Trailer.
    is_likely: bool = False  # It counts if the file has such rows at all.
    is_shown: bool = False  # Its numbers or its gaps show that it is no record.


def labelled_line(layout: Layout, separator: str) -> str:
    """A pattern for the start of each line that may be no record, with or without quotes."""
    mark = f"\\x{ord(separator):02x}"
    text, edge, end = f"[^{mark}]*", r'[\pZ"\x{feff}]*', f"({mark}|$)"
    before = f"{{0,{_last_label(layout)}}}{edge}"
    field = f'({text}|{edge}"([^"]|"")*"{edge})'
    starts = [f"({field}{mark}){before}({TOTAL.pattern}){edge}{end}"]
    # East Total is one only if no key precedes it and nothing but numbers follows.
    group = rf'({edge}([^\d{mark}]*|"[^\d"]*"|(19|20)\d\d){edge}{mark}){before}'
    words = f'({text}|"[^"]*) ({WORDS}):?|({WORDS}):? ({text}|[^"]*")'
    starts.append(f"{group}({words}){edge}({mark}([^a-z]|n/?a|null)*)?$")
    starts.append(f"({edge}{mark}){before}({TRAILER.pattern}){edge}{end}")
    if sum(map(bool, layout.names)) > 1:
        starts.append(edge + f"{edge}{mark}{edge}".join(map(_escaped, layout.names)))
    return f"(?i)^({'|'.join(starts)})"


def find_subtotals(con: DuckDBPyConnection, layout: Layout, end: int, typed: bool) -> dict[int, str]:
    """What each such row is, by its number, of those before the row `end`."""
    cells = [f"c{i}" for i in range(layout.widest + 1)]
    # Joining the cells is slow, so few rows get that far.
    first = next(filter(None, layout.names), "")
    words = f'{WORDS}|^({TRAILER.pattern}|\ufeff?"?{_escaped(first)}"?)$'
    has_word = (f"regexp_matches({x}, {literal(words)}, 'i')" for x in cells[: _last_label(layout) + 1])
    line = "concat(" + f", '{_JOINT}', ".join(cells) + ")"
    matches = f"regexp_matches({line}, {literal(labelled_line(layout, _JOINT))})"
    is_labelled = f"CASE WHEN {' OR '.join(has_word)} THEN {matches} ELSE false END"
    labels = f"FROM temp._dq_cells WHERE number < {end} AND {is_labelled}"
    found = con.execute(f"SELECT number, {', '.join(cells)} {labels}").fetchall()
    if not (rows := [row for number, *texts in found if (row := _labelled(number, texts, layout))]):
        return {}
    usual = Usual.of(con, f"NOT {is_labelled}")
    _weigh(rows, _sums(con, rows, labels, typed), usual)
    kinds = {x.number: x.kind for x in rows if x.kind == "header" or usual.holds_figures[x.place]}
    for is_plain in (True, False):
        alike = [x for x in rows if x.is_plain == is_plain and x.kind != "header"]
        if sum(x.is_shown for x in alike) >= _LEAST_SHOWN * len(alike):
            kinds |= {x.number: x.kind for x in alike if x.is_likely}
    return dict(sorted(kinds.items()))


def _labelled(number: int, cells: list[str | None], layout: Layout) -> _Row | None:
    texts = [(text or "").lstrip("\ufeff") for text in cells]
    if all(text.strip('"') == name for text, name in zip(texts, layout.names, strict=False)):
        return _Row(number, cells, 0, "header", is_plain=True)
    for place, text in enumerate(texts[: _last_label(layout) + 1]):
        if TRAILER.fullmatch(text):
            return _Row(number, cells, place, "trailer", is_plain=True)
        if re.search(rf"(?i)\b({WORDS})\b", text):
            return _Row(number, cells, place, "subtotal", bool(TOTAL.fullmatch(text)))
    return None


def _sums(con: DuckDBPyConnection, rows: list[_Row], labels: str, typed: bool) -> dict[int, Sums]:
    sums: dict[int, Sums] = defaultdict(dict)
    places = {
        i for x in rows for i, text in enumerate(x.cells) if i > x.place and re.search(r"\d", text or "")
    }
    if cells := ", ".join(f"{'typed_' * typed}c{i}" for i in places):
        query = sqlfiles.query(
            "loading/sums_between", labels=labels, last=rows[-1].number, cells=cells, amounts=amounts()
        )
        for number, place, mark, own, total, count in con.execute(query).fetchall():
            sums[number][place, mark] = own, total, count
    return sums


def _weigh(rows: list[_Row], sums: dict[int, Sums], usual: Usual) -> None:
    """Hold each row against the records since the last total. If it is no total, it is a term of the next."""
    sofar, before, start = _Tally(), _Tally(), 0
    outer: deque[_Tally] = deque(maxlen=_MOST_GROUPS)  # at each total of totals
    for row in rows:
        own = {key: x for key, (x, *_) in sums[row.number].items() if x is not None and key[0] > row.place}
        sofar = sofar.plus({key: (total, count) for key, (_, total, count) in sums[row.number].items()})
        above = row.number - start - 1
        # A total of totals stands right below the last of them.
        terms = max(sofar.terms(own, each) for each in ([before] if above else [_Tally(), *outer]))
        has_gap = any(filled and not text for filled, text in zip(usual.is_filled, row.cells, strict=True))
        # One number may equal the one above it by chance.
        row.is_shown = terms > 1
        if row.kind == "trailer":
            counts = any(0 <= amount - above <= _UNCOUNTED for amount in own.values())
            row.is_shown |= (counts and (has_gap or above >= _MANY_ROWS)) or (has_gap and not own)
            row.is_likely = row.is_shown
        else:
            row.is_shown |= row.is_plain and has_gap
            row.is_likely = terms > 0 or row.is_plain
        if row.is_likely:
            outer.extend([sofar] * (not above))
            before, start = sofar, row.number
        else:
            sofar = sofar.plus({key: (amount, 1) for key, amount in own.items()})


def _last_label(layout: Layout) -> int:
    """The last place that a label may have. Empty columns may stand before the table."""
    return next((i for i, name in enumerate(layout.names) if name), 0) + _LABEL_COLUMNS - 1


def _escaped(text: str) -> str:
    return "".join(each if each.isalnum() else f"\\x{{{ord(each):x}}}" for each in text)
