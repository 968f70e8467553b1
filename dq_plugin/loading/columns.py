"""Give each column the first type that fits every one of its cells, and keeps them apart."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import duckdb

from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import value
from dq_plugin.db.parsers import (
    DAY_FIRST,
    ISO_DATES,
    MONTH_FIRST,
    RIVALS,
    SHORT_DATES,
    WHOLE_NUMBERS,
    Parser,
    parsers,
)
from dq_plugin.db.quoting import identifier
from dq_plugin.db.wording import listed
from dq_plugin.loading import codes
from dq_plugin.loading.cells import Cells, Example, composed, first_cell
from dq_plugin.loading.conventions import POINT_CURRENCIES as POINT_CURRENCIES
from dq_plugin.loading.conventions import STAGED, Conflict, Reading, conflicts
from dq_plugin.loading.conventions import USUAL_DECIMAL as USUAL_DECIMAL
from dq_plugin.loading.markers import count_markers, is_one_of, may_be_a_place
from dq_plugin.loading.names import Name, read_names
from dq_plugin.loading.options import Options, spelt
from dq_plugin.loading.spellings import two_ways

_SAMPLE_ROWS = 500
_MOST_NOTED = 5  # columns in a note, and notes of a kind
_DATE_ORDERS = {DAY_FIRST: "day first", MONTH_FIRST: "month first"}
_DURATIONS = Parser("durations", r"-?\d+ microseconds", "try_cast($cell AS INTERVAL)")


@dataclass
class _Doubt(Exception):
    """A column's cells do not say what they mean."""

    fault: str
    remedy: str


@dataclass
class Column:
    """A column of `_dq_cells`, and how it is to be read."""

    name: str
    meaning: Name
    cell: str  # the text as the user sees it
    spelling: str  # the text to parse
    is_kept: bool  # as text, by the user's word
    is_empty: bool = False
    has_fitted: bool = False  # Parsers of one kind fit every cell, though it may stay text.
    parser: Parser | None = None  # None for text
    rival: Parser | None = None  # fits every cell too
    doubt: Example | None = None  # a cell that the two read differently
    kin: list[Parser] = field(default_factory=list)  # fit most cells of a column that stays text
    misfit: Example | None = None  # the first cell that none of those fits
    shortened: Example | None = None  # an identifier that has lost digits, and does not fit the parser
    why_text: str | None = None
    merged: str | None = None  # two texts that become one number
    markers: dict[str, int] = field(default_factory=dict)  # the texts that become NULL, with their counts

    def value(self) -> str:
        return self.parser.value(self.spelling) if self.parser else composed(self.cell)

    def keep_na(self) -> None:
        self.markers.pop("NA", None)
        self.why_text = self.why_text or "its NA may be a place. --null NA makes that NULL"

    def select(self) -> str:
        sql = self.value()
        if self.markers:
            sql = f"CASE WHEN NOT {is_one_of(self.cell, self.markers)} THEN {sql} END"
        return f"{sql} AS {identifier(self.name)}"


def typed_select(
    con: duckdb.DuckDBPyConnection, cells: Cells, options: Options, as_found: bool, *, all_rows: bool = False
) -> tuple[str, list[str]]:
    """A query that gives the cells their types, and notes on what it decided. See `load_as_found`.

    Without `all_rows`, the caller keeps out the rows whose cells do not fit these types.
    """
    columns = choose_types(con, cells, options, as_found)
    for column in columns:
        if all_rows and column.shortened:
            with _or_text(column, as_found):
                raise _Doubt(
                    f"holds {column.shortened}, an identifier whose last digits a spreadsheet has dropped",
                    f"Export it again as text, or keep it as it is with --text {_as_argument(column.name)}",
                )
    for column, conflict in find_conflicts(con, columns, cells, options):
        # Where the user has said how to read the column, the odd cells are misfits like any other.
        with _or_text(column, as_found or conflict.defies_user):
            raise _Doubt(
                conflict.fault(con), f"Correct the file, or say {_flags(conflict.backer.convention)}"
            )
    notes = settle_types(con, columns, cells, options, as_found)
    if not as_found:
        _find_markers(con, columns, options)
    select = f"SELECT {', '.join(column.select() for column in columns)} FROM temp._dq_cells"
    return select, notes + column_notes(columns)


def choose_types(
    con: duckdb.DuckDBPyConnection, cells: Cells, options: Options, as_found: bool
) -> list[Column]:
    """Find what each column's own cells tell."""
    as_text = spelt(options.text, cells.columns, "--text")
    columns = [
        Column(name, meaning, cell, cells.spelling(cell), name in as_text)
        for (name, cell), meaning in zip(cells.columns.items(), read_names(*cells.columns), strict=True)
    ]
    typed = [column for column in columns if not column.is_kept]
    shares = _sample(con, _choices(cells, options, padded=True), [column.spelling for column in typed])
    unpadded = _choices(cells, options, padded=False)
    for column in typed:
        if found := shares.get(column.spelling):
            allowed = found if column.meaning.is_amount else unpadded
            with _or_text(column, as_found):
                _choose(con, column, {each: found[each] for each in allowed})
        else:
            column.is_empty = True
    return columns


def find_conflicts(
    con: duckdb.DuckDBPyConnection, columns: list[Column], cells: Cells, options: Options, rows: str = STAGED
) -> list[tuple[Column, Conflict]]:
    """The columns in which a few cells would decide what many mean. See `conventions.conflicts`."""
    choices, readings = _choices(cells, options, padded=True), {}
    for x in columns:
        if x.parser and (convention := x.parser.convention) and (x.doubt or not x.rival):
            rivals = tuple(each for each in choices if each.convention == RIVALS[convention])
            readings[Reading(x.name, x.cell, x.spelling, x.parser, convention, rivals, bool(x.rival))] = x
    found = conflicts(con, list(readings), cells.separator, options, rows)
    return [(readings[each.reading], each) for each in found]


def settle_types(
    con: duckdb.DuckDBPyConnection, columns: list[Column], cells: Cells, options: Options, as_found: bool
) -> list[str]:
    """Decide what the columns' own cells have left open, and give notes on that."""
    typed = [column for column in columns if not column.is_kept]
    empty = [column for column in typed if cells.rows and column.is_empty]
    groups = defaultdict(list)  # a note with a gap for columns -> those columns
    shown = {column.parser.convention for column in typed if column.parser and not column.rival}
    for column in typed:
        with _or_text(column, as_found):
            settled = _settle(column, shown, cells.separator, options)
            if as_found and (hidden := _hidden_by_type(con, column, cells.typed)):
                column.parser, column.why_text = None, hidden
                continue
            for note in filter(None, (settled, _finish(con, column))):
                groups[note].append(column)
    notes = [note.replace("{}", _names(group)) for note, group in groups.items()]
    if empty:
        verb = "has no values to tell its" if len(empty) == 1 else "have no values to tell their"
        notes.append(f"{_names(empty)} {verb} type by, which is left as text.")
    return notes


def column_notes(columns: list[Column]) -> list[str]:
    return _note_text(columns) + _note_merged(columns) + _note_markers(columns)


@contextmanager
def _or_text(column: Column, as_found: bool) -> Iterator[None]:
    """A column whose meaning is in doubt stops a load. As found, it stays text."""
    try:
        yield
    except _Doubt as doubt:
        if not as_found:
            raise DataError(f'Column "{column.name}" {doubt.fault}.\n{doubt.remedy}.') from None
        column.parser, column.why_text = None, f"it {doubt.fault}"


def _hidden_by_type(con: duckdb.DuckDBPyConnection, column: Column, in_workbook: bool) -> str | None:
    """What the column's cells show as text, and would not show as values."""
    if column.parser is None:
        return None
    if markers := count_markers(con, column.cell):
        return (
            f"it holds {column.parser.kind}, but also {listed(markers, _MOST_NOTED)}. --null makes that NULL"
        )
    pair = two_ways(con, "temp._dq_cells", column.cell, column.parser, in_workbook=in_workbook)
    return pair and f"it is written in several ways, such as {pair}"


def _choices(cells: Cells, options: Options, padded: bool) -> list[Parser]:
    choices = [*parsers(options.date_format, padded=padded), *SHORT_DATES.values()]
    return [*map(_or_typed_date, choices), _DURATIONS] if cells.typed else choices


def _or_typed_date(parser: Parser) -> Parser:
    """Let a workbook's dates, which come as ISO text, stand among dates that were typed in as text."""
    if parser.kind not in ("dates", "months") or parser in (*ISO_DATES, *SHORT_DATES.values()):
        return parser
    iso = ISO_DATES[0 if parser.expression.endswith("::DATE") else 1]
    sql = f"CASE WHEN {iso.fits('$cell')} THEN {iso.expression} ELSE {parser.expression} END"
    return replace(parser, pattern=f"{iso.pattern}|{parser.pattern}", expression=sql)


def _sample(
    con: duckdb.DuckDBPyConnection, choices: list[Parser], cells: list[str]
) -> dict[str, dict[Parser, float]]:
    """The share of each column's first values that each parser fits, to rule most of them out."""
    tests = (parser.matches("cell") if parser.is_slow else parser.fits("cell") for parser in choices)
    shares = ", ".join(f"avg({test}::DOUBLE)" for test in tests)
    found: dict[str, dict[Parser, float]] = {}
    # Where the first rows hold no value, any later one will do.
    for pick in (str, lambda cell: f"any_value(CASE WHEN NOT {is_one_of(cell)} THEN {cell} END)"):
        if picked := ", ".join(f"{pick(cell)} AS {cell}" for cell in cells if cell not in found):
            rows = f"SELECT {picked} FROM temp._dq_cells LIMIT {_SAMPLE_ROWS}"
            values = (
                f"(UNPIVOT ({rows}) ON COLUMNS(*) INTO NAME name VALUE cell) WHERE NOT {is_one_of('cell')}"
            )
            for cell, *each in con.execute(f"SELECT name, {shares} FROM {values} GROUP BY name").fetchall():
                found[cell] = dict(zip(choices, each, strict=True))
    return found


def _choose(con: duckdb.DuckDBPyConnection, column: Column, shares: dict[Parser, float]) -> None:
    """Find the column's parser and its rival, or why it stays text although most cells fit."""
    cell, spelling = column.cell, column.spelling

    def fitting(choices: Iterable[Parser]) -> Iterator[Parser]:
        likely = (parser for parser in choices if shares[parser] == 1)
        return (each for each in likely if not first_cell(con, cell, f"NOT {each.fits(spelling)}"))

    parser = next(fitting(shares), None)
    column.has_fitted = parser is not None
    if parser is None:
        # Of equals, the last is the most forgiving, so its misfit is the real one.
        nearest = max(reversed(shares), key=shares.__getitem__)
        if shares[nearest] >= 0.5:
            kin = [each for each in shares if each.kind == nearest.kind and shares[each]]
            misfit = first_cell(con, cell, fits_none(kin, spelling))
            column.has_fitted, column.kin, column.misfit = misfit is None, kin, misfit
            misfit = misfit or first_cell(con, cell, f"NOT {nearest.fits(spelling)}")
            is_code = misfit and re.fullmatch(r"0\d+(\.\d+)?", misfit.text)
            held = "codes such as" if is_code else f"{nearest.kind}, but also"
            column.why_text = f"it holds {held} {misfit}"
    elif parser in SHORT_DATES.values():
        if not column.meaning.is_code:
            forms = [form for form, each in SHORT_DATES.items() if any(fitting([each]))]
            flags = " or ".join(f"--date-format {shlex.quote(form)}" for form in forms)
            raise _Doubt(
                f"holds dates such as {first_cell(con, cell)}, with a short year",
                f"Give their form with {flags}, or keep the text with --text {_as_argument(column.name)}",
            )
    elif short := codes.shortened(con, column.meaning, cell, spelling, parser):
        column.parser, column.shortened = WHOLE_NUMBERS, short
    else:
        column.merged = codes.merged_pair(con, column.meaning, cell, spelling, parser)
        column.why_text = codes.why_text(con, column.meaning, cell, spelling, parser, column.merged)
        if column.why_text:
            return
        column.parser = parser
        if parser.convention:
            column.rival = next(fitting(r for r in shares if r.convention == RIVALS[parser.convention]), None)
        if column.rival:
            differs = f"{parser.value(spelling)} <> {column.rival.value(spelling)}"
            column.doubt = first_cell(con, cell, differs)


def fits_none(choices: list[Parser], cell: str) -> str:
    return " AND ".join(f"NOT {each.fits(cell)}" for each in choices)


def _settle(column: Column, shown: set[str | None], separator: str, options: Options) -> str | None:
    """Pick between rivals by the user's word, or by the convention that the file's other columns show."""
    if not (column.parser and column.rival and column.doubt):
        return None
    rivals = {parser.convention: parser for parser in (column.parser, column.rival)}
    if options.decimal and options.decimal in rivals:
        column.parser = rivals[options.decimal]
        return None
    usual, text = USUAL_DECIMAL.get(separator), column.doubt.text
    is_money = column.parser.unit == "money"
    seen = shown & rivals.keys()
    if is_money and re.match(POINT_CURRENCIES, text) and seen != {","} and ("," in text or usual == "."):
        seen, usual, is_money = {"."}, ".", False
    elif not seen and usual == "." and "." in text and "." in rivals:
        seen = {"."}
    if len(seen) == 1 and (convention := seen.pop()) is not None:
        column.parser = rivals[convention]
        # Money seldom has three decimals, so other columns' points do not explain €1.234.
        if convention in text and not is_money:
            return None
        if convention in _DATE_ORDERS:
            return f"Read the dates in {{}} {_DATE_ORDERS[convention]}, as other columns suggest."
        # Taking a mark for thousands is the costlier mistake, so the separator must not speak against it.
        if convention not in text and usual in (None, convention):
            return (
                f'Read "{RIVALS[convention]}" in {{}} as a mark between thousands. --decimal says otherwise.'
            )
    raise _Doubt(f"holds {column.doubt}, which is ambiguous", f"Say {_flags(column.rival.convention)}")


def _flags(convention: str | None) -> str:
    """How to choose between a convention and its rival."""
    if convention in _DATE_ORDERS:
        return f"--date-format {DAY_FIRST} if the day comes first, or --date-format {MONTH_FIRST}"
    return 'which is the decimal mark: --decimal "." or --decimal ","'


def _finish(con: duckdb.DuckDBPyConnection, column: Column) -> str | None:
    """Give short years their century, and say what the values no longer show."""
    if column.parser is None:
        return None
    if column.doubt:  # The rival may have won.
        column.merged = codes.merged_pair(con, column.meaning, column.cell, column.spelling, column.parser)
    if column.parser.short_year:
        ahead = column.meaning.years_ahead
        column.parser = column.parser.in_century(f"today() + INTERVAL {ahead} YEAR")
        last = value(con, "SELECT year(today())") + ahead
        return f"Read the two-digit years in {{}} as {last - 100} to {last}."
    if column.parser.unit == "money":
        return f"Read {{}} as amounts in {codes.currencies(con, column.cell)[0]}."
    if column.parser.unit:
        return "Read the percentages in {} as fractions: 5% is 0.05."
    return "Read the months in {} as their first days." if column.parser.kind == "months" else None


def count_own_markers(
    con: duckdb.DuckDBPyConnection, columns: list[Column], options: Options
) -> tuple[list[Column], set[str]]:
    """A marker among numbers or dates is the file's own. Give the columns of text in which those hold too."""
    for column in columns:
        if column.parser:
            column.markers = count_markers(con, column.cell)
    own = {text for column in columns for text in column.markers}
    return [x for x in columns if own and options.null is None and not (x.parser or x.is_kept)], own


def _find_markers(con: duckdb.DuckDBPyConnection, columns: list[Column], options: Options) -> None:
    texts, own = count_own_markers(con, columns, options)
    for column in texts:
        column.markers = count_markers(con, column.cell, own)
        if "NA" in column.markers and may_be_a_place(con, column.meaning, column.cell):
            column.keep_na()


def _note_text(columns: list[Column]) -> list[str]:
    noted = [column for column in columns if column.why_text]
    notes = [f'Column "{column.name}" stays text: {column.why_text}.' for column in noted[:_MOST_NOTED]]
    if rest := noted[_MOST_NOTED:]:
        notes.append(f"Also kept as text, for similar reasons: {_names(rest)}.")
    return notes


def _note_merged(columns: list[Column]) -> list[str]:
    noted = [c for c in columns if c.merged and c.parser and not (c.parser.unit or c.meaning.is_amount)]
    if not noted:
        return []
    return [
        f"In {_names(noted)}, texts such as {noted[0].merged} became one number. --text keeps codes apart."
    ]


def _note_markers(columns: list[Column]) -> list[str]:
    counts = sum((Counter(column.markers) for column in columns), Counter[str]())
    read = ", ".join(f"{text} ({n:,})" for text, n in counts.most_common())
    return [f"In {_names([c for c in columns if c.markers])}, read {read} as NULL."] if counts else []


def _names(columns: list[Column]) -> str:
    return listed((f'"{column.name}"' for column in columns), _MOST_NOTED)


def _as_argument(name: str) -> str:
    """A name as --text takes it from a shell."""
    return shlex.quote(identifier(name) if "," in name or name.startswith('"') else name)
