"""The ways to read a text as a typed value."""

from dataclasses import dataclass

from dq_plugin.db.quoting import literal, literals

# These mean "missing" among numbers and dates. In a column of text, NA may be Namibia.
MISSING = (
    *("NA", "N/A", "n/a", "NULL", "null", "None", "\\N", "?"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
# Conventions that can read the same text as different values: the decimal mark, and the order of a date.
RIVALS = {".": ",", ",": ".", DAY_FIRST: MONTH_FIRST, MONTH_FIRST: DAY_FIRST}

# Spaces of every width, and the Swiss apostrophe.
_GAPS = " \u00a0\u2009\u202f'\u2019"
_MINUS = "\u2212"
# Beyond a DOUBLE's range, 12E456 is a code and not infinity.
_EXPONENT = r"[eE](-\d{1,3}|\+?([0-2]?\d?\d|30[0-8]))"
_CLOCKS = (" %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_ISO_DATE = r"\d{4}(-\d\d?-|/\d\d?/)\d\d?"
_ISO_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?"
_ANY_CLOCK = f"( {_ISO_CLOCK}( (?i:[ap]m))?)?"
_MONTH = "(?i:(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"


@dataclass(frozen=True)
class Parser:
    """One way to read a column of text.

    A cell fits if it matches `pattern` and its value is not NULL. The pattern is needed because casts forgive
    too much: they take 039, 0x1F and 1.5 for whole numbers, and 24 for a year.
    """

    kind: str  # what messages call the values
    pattern: str
    expression: str  # with $cell for the column
    convention: str | None = None

    def value(self, cell: str) -> str:
        """SQL for the value of a cell that fits."""
        return self.expression.replace("$cell", cell, 1)

    def fits(self, cell: str) -> str:
        """SQL that says whether a cell fits."""
        matches = f"regexp_full_match({cell}, {literal(self.pattern)})"
        return f"(CASE WHEN {matches} THEN {self.value(cell)} END IS NOT NULL)"


def parsers(date_format: str | None) -> list[Parser]:
    """Every parser, the one to prefer first."""
    found = []
    if date_format:
        found += _dates(r".*\d{4}.*" if "%Y" in date_format else ".*", _with_any_mark(date_format))
    found += [
        _cast("true or false", "(?i:true|false)", "BOOLEAN"),
        # Most numbers are plain, and these two spare them the cleaning.
        _cast("numbers", r"-?(0|[1-9]\d*)", "BIGINT"),
        _cast("numbers", r"-?(0|[1-9]\d{0,14})(\.\d+)?", "DOUBLE", convention="."),
        *_numbers(decimal="."),
        *_numbers(decimal=","),
        *ISO_DATES,
        _cast("times", _ISO_CLOCK, "TIME"),
    ]
    for order in (DAY_FIRST, MONTH_FIRST):
        found += _dates(rf"\d\d?[/.-]\d\d?[/.-]\d{{4}}{_ANY_CLOCK}", _with_any_mark(order), order)
    named = rf"(\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?, )\d{{4}}{_ANY_CLOCK}"
    found += _dates(named, ["%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"])
    return [*found, SHORT_YEAR, WITH_UNIT]


def _cast(
    kind: str, pattern: str, sql_type: str, text: str = "$cell", convention: str | None = None
) -> Parser:
    return Parser(kind, pattern, f"try_cast({text} AS {sql_type})", convention)


def _numbers(decimal: str) -> list[Parser]:
    """Numbers with any sign and grouping. A leading zero makes a code, as does the + of a phone number."""
    thousands = RIVALS[decimal]
    sign = f"[-{_MINUS}]?"
    grouped = rf"[1-9]\d{{0,2}}(([{thousands}]\d{{3}}){{1,4}}|([{_GAPS}]\d{{3}}){{1,4}})"
    # A DOUBLE would change the last digits of a longer one, which is most likely an identifier.
    whole = rf"({sign}(0|[1-9]\d{{0,14}}|{grouped})|\+(0|[1-9]\d{{0,5}}))"
    fraction = rf"[{decimal}]\d+"
    number = rf"({whole}({fraction})?|{sign}([1-9]\d*)?{fraction})({_EXPONENT})?"
    # translate() deletes the characters that have no partner.
    cleaned = f"translate($cell, {literal(decimal + _MINUS + thousands + _GAPS)}, '.-')"
    return [
        _cast("numbers", whole, "BIGINT", cleaned, decimal),
        _cast("numbers", f"{number}|(?i:[-+]?(nan|inf|infinity))", "DOUBLE", cleaned, decimal),
    ]


def _dates(pattern: str, formats: list[str], convention: str | None = None) -> list[Parser]:
    """Dates in these formats, and then the same with a time of day."""
    parsed = f"try_strptime($cell, {literals(formats)})"
    if "%H" in formats[0] or "%I" in formats[0]:
        return [Parser("dates", pattern, parsed, convention)]
    timed = literals(form + clock for clock in ("", *_CLOCKS) for form in formats)
    return [
        Parser("dates", pattern, f"{parsed}::DATE", convention),
        Parser("dates", pattern, f"try_strptime($cell, {timed})", convention),
    ]


def _with_any_mark(order: str) -> list[str]:
    return [order.replace("/", mark) for mark in "/.-"]


ISO_DATES = (
    _cast("dates", _ISO_DATE, "DATE"),
    _cast("dates", f"{_ISO_DATE}([ T]{_ISO_CLOCK})?", "TIMESTAMP"),
    _cast("dates", rf"{_ISO_DATE}[ T]{_ISO_CLOCK}(Z| UTC|[+-]\d\d(:?\d\d)?)", "TIMESTAMPTZ"),
)
# No rule gives the century, so a column that only this fits needs --date-format.
SHORT_YEAR = _dates(
    rf"(\d\d?/\d\d?/|\d\d[.-](\d\d|{_MONTH})[.-])\d\d{_ANY_CLOCK}",
    [*_with_any_mark("%d/%m/%y"), *_with_any_mark("%m/%d/%y"), "%d-%b-%y"],
)[-1]
# Whether 5% is 5 or 0.05, and whether $ and € may share a column, is for the user to say.
WITH_UNIT = Parser(
    "numbers with a unit", rf"-?\p{{Sc}} ?-?\d[\d.,{_GAPS}]*|-?\d[\d.,{_GAPS}]*[%\p{{Sc}}]", "$cell"
)


def _text_of(*kinds: str) -> str:
    patterns = dict.fromkeys(parser.pattern for parser in parsers(None) if parser.kind in kinds)
    return rf"^\s*({'|'.join(patterns)})\s*$"


NUMBER_TEXT = _text_of("numbers", "numbers with a unit")
"""DuckDB's regular expression for a whole text that reads as a number, money or a percentage. 039 is none."""
DATE_TEXT = _text_of("dates", "times")
"""The same for a date, a month or a time."""
