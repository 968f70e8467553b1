"""The ways to read a text as a typed value."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from dq_plugin.db.quoting import literal, literals

DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
# Conventions that can read the same text as different values: the decimal mark, and the order of a date.
RIVALS = {".": ",", ",": ".", DAY_FIRST: MONTH_FIRST, MONTH_FIRST: DAY_FIRST}

# Spaces of every width, and the Swiss apostrophe.
_GAPS = " \u00a0\u2009\u202f'\u2019"
_MINUS = "\u2212"
_SIGN = f"[-{_MINUS}]"
# Below 1e-324 a DOUBLE is zero.
_FALLING = r"-([0-2]?\d?\d|3[01]\d|32[0-4])"
_EXPONENT = rf"[eE]({_FALLING}|\+?\d{{1,3}})"
# A number that both decimal conventions read alike: 4.125 is 4125e-3. A workbook's numbers come in this form.
_UNMARKED = rf"-?\d+e{_FALLING}"
# Accountants write -12 as 12- or (12), too. Any other mixture of these marks gives NULL.
_OPEN, _CLOSE = rf"([-{_MINUS}(]\pZ?)?", rf"(\pZ?[-{_MINUS})])?"
_SIGNUM = (
    f"CASE regexp_replace(replace($cell, '{_MINUS}', '-'), 'e-|[^-+()]', '', 'g') "
    "WHEN '' THEN 1 WHEN '+' THEN 1 WHEN '-' THEN -1 WHEN '()' THEN -1 END"
)

_SYMBOL = r"([A-Z]{0,3}\$|\p{Sc})"
_CURRENCY_NAME = (
    "(AED|ARS|AUD|BGN|BRL|BYN|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|ISK|JPY|KES|KRW|KZT"
    "|MXN|MYR|NGN|NOK|NZD|PHP|PKR|PLN|RON|RSD|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR"
    r"|zł|Kč|Ft|lei|(kr|Fr|Rs|руб|грн)\.?)"  # noqa: RUF001
)
CURRENCY = f"{_CURRENCY_NAME}|{_SYMBOL}"

_CLOCKS = (" %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_ISO_DATE = r"\d{4}(-\d\d?-|/\d\d?/)\d\d?"
_ISO_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?"
_ANY_CLOCK = f"( {_ISO_CLOCK}( (?i:[ap]m))?)?"
_MONTH = "(?i:(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
_YEAR = r"(19|20)\d\d"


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
    unit: str | None = None  # "money" or "percentages"
    short_year: bool = False  # The value's century is strptime's guess: see `in_century`.
    is_slow: bool = False  # The value takes long to find, and nearly every cell that matches has one.

    def value(self, cell: str) -> str:
        """SQL for the value of a cell that fits."""
        return self.expression.replace("$cell", cell)

    def matches(self, cell: str) -> str:
        return f"regexp_full_match({cell}, {literal(self.pattern)})"

    def fits(self, cell: str) -> str:
        """SQL that says whether a cell fits."""
        matches = self.matches(cell)
        if self is PLAIN_NUMBERS:  # Whatever matches has a value, so the commonest case is spared a cast.
            return f"({matches} IS TRUE)"
        return f"(CASE WHEN {matches} THEN {self.value(cell)} END IS NOT NULL)"

    def in_century(self, last_day: str) -> Self:
        """Put dates with a two-digit year in the hundred years that end on `last_day`, which is SQL."""
        date = self.expression
        centuries = (
            f"CASE WHEN regexp_matches($cell, '^{_ISO_DATE}') THEN 0 WHEN {date}::DATE > {last_day} THEN -1 "
            f"WHEN {date}::DATE + INTERVAL 100 YEAR <= {last_day} THEN 1 ELSE 0 END"
        )
        return replace(self, expression=f"cast_to_type({date} + to_centuries({centuries}), {date})")


def parsers(date_formats: Iterable[str] = (), *, padded: bool = False) -> list[Parser]:
    """Every parser, the one to prefer first. With `padded`, 039 is a number and not a code."""
    found = []
    for form in date_formats:
        found += _dates(r".*\d{4}.*" if "%Y" in form else ".*", _with_any_mark(form))
    found += [
        _cast("true or false", "(?i:true|false)", "BOOLEAN"),
        # Most numbers are plain, and these two spare them the cleaning.
        WHOLE_NUMBERS,
        PLAIN_NUMBERS,
        *_numbers(".", padded),
        *_numbers(",", padded),
        *ISO_DATES,
        _cast("times", _ISO_CLOCK, "TIME"),
    ]
    for order in (DAY_FIRST, MONTH_FIRST):
        found += _dates(rf"\d\d?[/.-]\d\d?[/.-]\d{{4}}{_ANY_CLOCK}", _with_any_mark(order), order)
    named = rf"(\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?, )\d{{4}}{_ANY_CLOCK}"
    found += _dates(named, ["%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"])
    return [*found, *_MONTHS]


def _cast(
    kind: str, pattern: str, sql_type: str, text: str = "$cell", convention: str | None = None
) -> Parser:
    return Parser(kind, pattern, f"try_cast({text} AS {sql_type})", convention)


def _numbers(decimal: str, padded: bool) -> list[Parser]:
    """Numbers with any sign, grouping and unit. A leading zero makes a code, as does a phone number's +."""
    thousands = RIVALS[decimal]
    groups = rf"([{thousands}]\d{{3}}){{1,4}}|([{_GAPS}]\d{{3}}){{1,4}}"
    if thousands == ",":
        groups += r"|(,\d\d){1,4},\d{3}"  # India's lakhs and crores
    # A DOUBLE would change the last digits of a longer one, which is most likely an identifier.
    digits = rf"(0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}({groups}))"
    fraction = rf"[{decimal}]\d+"
    amount = rf"({digits}({fraction})?|([1-9]\d{{15}})?{fraction})"
    whole = rf"{_SIGN}?{digits}|\+(0|[1-9]\d{{0,5}})"
    number = rf"({_SIGN}?{amount}|\+(0|[1-9]\d{{0,5}})({fraction})?)({_EXPONENT})?|{_UNMARKED}"
    # Codes have up to four digits before a point: the diagnosis 003.21, the tariff heading 0101.21.
    fillings = [rf"0*\d{{5,15}}{fraction}", *[rf"0*\d{{1,15}}({fraction})?"] * padded]

    def cleaned(text: str) -> str:
        # translate() deletes the characters that have no partner.
        return f"translate({text}, {literal(decimal + _MINUS + thousands + _GAPS)}, '.-')"

    def dressed(pattern: str, sql_type: str = "DOUBLE", unit: str | None = None) -> Parser:
        """Take the figures from whatever stands around them. With none, as in `$ -`, the amount is zero."""
        figures = cleaned(r"regexp_extract($cell, '[.,]?\d(.*\d)?')")
        if unit == "percentages":
            # Dividing by 100 would round twice.
            figures += " || CASE WHEN contains($cell, '%') THEN 'e-2' ELSE '' END"
        value = f"try_cast('0' || {figures} AS {sql_type}) * {_SIGNUM}"
        if unit:
            # That takes ten times as long as a few replacements, after which most cells are plain.
            swaps = {"%": "e-2"} if unit == "percentages" else dict.fromkeys("$£€", "")
            plain = "$cell"
            for old, new in (swaps | {thousands: ""} | ({",": "."} if decimal == "," else {})).items():
                plain = f"replace({plain}, {literal(old)}, {literal(new)})"
            value = f"coalesce(try_cast({plain} AS DOUBLE), {value})"
        return Parser("numbers", pattern, f"{value} + 0", decimal, unit, is_slow=True)

    double = f"try_cast({cleaned('$cell')} AS DOUBLE)"
    bare = f"{_OPEN}{amount}{_CLOSE}|{_UNMARKED}"
    price = rf"\+?{_OPEN}({amount}|0\d{{1,14}}{fraction}|-){_CLOSE}"
    # A space must follow a currency's name, as PHP101 is a course.
    money = rf"\+?{_OPEN}({_SYMBOL}\pZ*|{_CURRENCY_NAME}\pZ+){price}|{price}\pZ*({CURRENCY}){_CLOSE}"
    return [
        _cast("numbers", whole, "BIGINT", cleaned("$cell"), decimal),
        # Beyond a DOUBLE's range, 12E456 is a code and not infinity.
        Parser(
            "numbers",
            f"{number}|(?i:[-+]?(nan|inf|infinity))",
            f"CASE WHEN isfinite({double}) OR contains(lower($cell), 'n') THEN {double} END",
            decimal,
        ),
        dressed(f"{_OPEN}{digits}{_CLOSE}", "BIGINT"),
        *(dressed(rf"{bare}|\+?{_OPEN}{filled}{_CLOSE}") for filled in fillings),
        dressed(f"{bare}|{money}", unit="money"),
        # A bare 7 among percentages could mean 7% or 700%.
        dressed(rf"\+?{_OPEN}({amount}\)?\pZ?%|%{amount}){_CLOSE}|0|{_UNMARKED}", unit="percentages"),
    ]


def any_amount(decimal: str) -> Parser:
    """Read a number that is bare, padded or in any currency."""
    *_, padded, money, _ = _numbers(decimal, padded=True)
    return replace(money, pattern=f"{padded.pattern}|{money.pattern}")


def _dates(pattern: str, formats: list[str], convention: str | None = None) -> list[Parser]:
    """Dates in these formats, and then the same with a time of day."""
    # Britain shortens September to four letters.
    text = r"regexp_replace($cell, '(?i)sept\b', 'Sep')" if "%b" in formats[0] else "$cell"
    parsed = f"try_strptime({text}, {literals(formats)})"
    timed = literals(form + clock for clock in ("", *_CLOCKS) for form in formats)
    has_clock = "H" in formats[0] or "I" in formats[0]
    expressions = [parsed] if has_clock else [f"{parsed}::DATE", f"try_strptime({text}, {timed})"]
    return [Parser("dates", pattern, each, convention, short_year="y" in formats[0]) for each in expressions]


def _months(pattern: str, formats: list[str]) -> Parser:
    """A month is read as its first day."""
    return replace(_dates(pattern, formats)[0], kind="months")


def _with_any_mark(form: str) -> list[str]:
    """A `strptime` format, with any of / . - where it has a slash."""
    return list(dict.fromkeys(form.replace("/", mark) for mark in "/.-"))


WHOLE_NUMBERS = _cast("numbers", r"-?(0|[1-9]\d*)", "BIGINT")
PLAIN_NUMBERS = _cast("numbers", r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]\d\d?)?", "DOUBLE", convention=".")
ISO_DATES = (
    _cast("dates", _ISO_DATE, "DATE"),
    _cast("dates", f"{_ISO_DATE}([ T]{_ISO_CLOCK})?", "TIMESTAMP"),
    _cast("dates", rf"{_ISO_DATE}[ T]{_ISO_CLOCK}(Z| UTC|[+-]\d\d(:?\d\d)?)", "TIMESTAMPTZ"),
)
_MONTHS = (
    _months(
        f"{_MONTH}([-/ ]|[.,] )?{_YEAR}|{_YEAR}[-/ ]{_MONTH}",
        [name + mark + "%Y" for name in ("%b", "%B") for mark in ("-", "/", " ", ". ", ", ", "")]
        + ["%Y" + mark + name for name in ("%b", "%B") for mark in "-/ "],
    ),
    _months(rf"{_YEAR}[-/M]\d\d|\d\d-{_YEAR}|\d\d?/{_YEAR}", ["%Y-%m", "%Y/%m", "%YM%m", "%m/%Y", "%m-%Y"]),
    # A spreadsheet's own form for a month. It writes a day as 15-Dec.
    _months(rf"{_MONTH}-\d\d", ["%b-%y", "%B-%y"]),
)
# The text does not say which part of 09/03/11 is the year, so these are offered and never chosen.
SHORT_DATES = {
    form: _dates(
        rf"(\d\d?/\d\d?/|\d\d[.-]\d\d[.-]|\d\d?[ .-]{_MONTH}[ .-])\d\d{_ANY_CLOCK}", _with_any_mark(form)
    )[-1]
    for form in ("%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d-%b-%y", "%d.%b.%y", "%d %b %y")
}


def _text_of(*kinds: str) -> str:
    patterns = dict.fromkeys(
        each.pattern for each in [*parsers(), *SHORT_DATES.values()] if each.kind in kinds
    )
    return rf"^\s*({'|'.join(patterns)})\s*$"


NUMBER_TEXT = _text_of("numbers")
"""DuckDB's regular expression for a whole text that reads as a number, money or a percentage. 039 is none."""
DATE_TEXT = _text_of("dates", "months", "times")
"""The same for a date, a month or a time."""
