"""From a sample of a column, describe the cells that could not change how the column is read.

Such a cell is routine: it is written like the sampled ones, so it fits the same parser, is no code, and
merges with no other text. Where no more is known, only the sampled texts themselves are routine.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import product

from dq_plugin.db.parsers import ISO_DATES, PLAIN_NUMBERS, WHOLE_NUMBERS, Parser
from dq_plugin.loading.cells import MAY_COMPOSE, composed
from dq_plugin.loading.codes import DOUBLE_DIGITS
from dq_plugin.loading.columns import Column
from dq_plugin.loading.markers import MARKERS

_MOST_SHAPES = 100
"""With more in one column, a pattern is slow, and the sample will not have shown them all."""
_WHOLE = r"(0|[1-9]\d*)"
_EXPONENT = r"[1-9](\.\d*[1-9])?e-\d\d"
_FIGURES = re.compile(r"(\D*)(\d(?:.*\d)?)(\D*)")
_UNTIDY = re.compile(f"^[^!-~]|[^!-~]$|[{MAY_COMPOSE}]")
_NOTHING = r"[^\s\S]"
_MONTHS = range(1, 13)


@dataclass(frozen=True)
class Routine:
    """A column's routine cells.

    Attributes:
        pattern: Matches one as a field of a CSV file, with any quotes.
        is_padded: It may have spaces at its ends.
        is_composed: It is in Unicode's normal form C.
    """

    pattern: str
    is_padded: bool = False
    has_exponents: bool = False
    is_composed: bool = False

    def value(self, parser: Parser | None, cell: str) -> str:
        """SQL for the value of a cell that matches, or NULL if it is no routine one after all."""
        if parser is None:
            return cell if self.is_composed else composed(cell)
        value = parser.value(cell)
        fitting = f"CASE WHEN {parser.matches(cell)} THEN {value} END"
        # For the commonest parsers, each of the shapes implies their pattern.
        short = value if parser in (WHOLE_NUMBERS, PLAIN_NUMBERS, *ISO_DATES) else fitting
        if parser.kind != "numbers" or parser is WHOLE_NUMBERS:
            return short
        is_short = f"strlen({cell}) <= {DOUBLE_DIGITS}"
        if self.has_exponents:
            is_short += f" AND NOT contains({cell}, 'e') AND NOT contains({cell}, '0.0000')"
        # No two numbers have the same shortest form.
        return f"CASE WHEN {is_short} THEN {short} WHEN ({value})::VARCHAR = {cell} THEN {fitting} END"


def routine(column: Column | None, fields: set[str], separator: str, null: Collection[str]) -> Routine | None:
    """`fields` are the sample's, with their spaces. Without a `column`, they must stay empty."""
    mark = _escaped(separator)
    if column and not (column.is_empty or column.has_fitted):
        if any(map(_UNTIDY.search, fields)):
            return Routine(any_field(separator), is_padded=True)
        end = rf'[^\x00-\x20"{mark}\x7f-\x{{10ffff}}]'
        quoted = rf'"(({end}|{mark}|"")(([^"{MAY_COMPOSE}]|"")*({end}|{mark}|""))?)?"'
        return Routine(f'({end}([^"{mark}{MAY_COMPOSE}]*{end})?|{quoted}|)', is_composed=True)

    texts = {each.strip(" ") for each in fields}
    missing = texts & {"", *MARKERS, *null}
    shapes = _shapes(column, texts - missing) if column else None
    shapes = {*map(_escaped, missing if shapes else texts), *(shapes or ()), ""}
    if len(shapes) > _MOST_SHAPES:
        return None
    is_padded = any(each != each.strip() for each in fields)
    cell = f"{' *' * is_padded}({'|'.join(sorted(shapes))}){' *' * is_padded}"
    quote = _escaped('"')
    bare, quoted = cell.replace(mark, _NOTHING).replace(quote, _NOTHING), cell.replace(quote, '""')
    return Routine(f'({bare}|"{quoted}")', is_padded, _EXPONENT in cell)


def any_field(separator: str) -> str:
    """A pattern for a field that every reader of CSV takes alike."""
    return f'([^"{_escaped(separator)}]*|"([^"]|"")*")'


def _shapes(column: Column, texts: set[str]) -> set[str] | None:
    parser = column.parser
    if parser is None or parser.kind == "true or false":
        return None
    if parser.kind == "numbers":
        return None if column.rival else _number_shapes(column, parser, texts)
    if any(re.search(r"\.\d{7}", text) for text in texts):  # Finer than a microsecond, times may merge.
        return None
    forms = {re.sub("[A-Za-z]{3,}", "aaa", re.sub(r"\d", "0", text)) for text in texts}
    if not column.rival:
        return set(map(_date_shape, forms))
    # A day beyond 12 would settle the order, and the first day that differs from its month raises the doubt.
    month = "(0?[1-9]|1[0-2])"
    pairs = [(month, month)] if column.doubt else [(f"0?{each}", f"0?{each}") for each in _MONTHS]
    parts = {re.sub(r"^0+(.)0+", r"\1", form) for form in forms}
    return {f"{a}{_escaped(part[0])}{b}{_date_shape(part[1:])}" for part in parts for a, b in pairs}


def _date_shape(form: str) -> str:
    return _escaped(form).replace("aaa", "[A-Za-z]+").replace(_escaped("0"), r"\d")


def _number_shapes(column: Column, parser: Parser, texts: set[str]) -> set[str] | None:
    if parser is WHOLE_NUMBERS:
        return {f"-?{_WHOLE}"}
    parts = [found.groups() for found in map(_FIGURES.fullmatch, texts) if found]
    figures, around = {each[1] for each in parts}, {(each[0], each[2]) for each in parts}
    # Among amounts, 12.5 and 12.50 are one number without a word. Elsewhere they must not both occur.
    is_amount = bool(parser.unit) or (column.meaning.is_amount and not column.meaning.may_be_code)
    if not is_amount and not around <= {("", ""), ("-", "")}:
        return None
    if not column.meaning.is_code and ("", "") in around:
        around.add(("-", ""))
    for style in _styles(parser, figures, is_amount):
        if all(map(re.compile(style).fullmatch, figures)):
            words = (_escaped(text) for text in texts if not re.search(r"\d", text))  # such as NaN
            return {*words, *(f"{_escaped(before)}({style}){_escaped(after)}" for before, after in around)}
    return None


def _styles(parser: Parser, figures: Iterable[str], is_amount: bool) -> Iterator[str]:
    """Ways to write numbers, the narrowest first. But for amounts, each has one text for a value."""
    decimal = parser.convention or "."
    point, split = _escaped(decimal), [each.partition(decimal) for each in figures]
    marks = [_escaped(x) for x in sorted({x for whole, *_ in split for x in whole} - set("0123456789e-"))]
    if is_amount:
        digits = "|".join([r"\d", *marks])
        whole = _WHOLE if parser is PLAIN_NUMBERS else rf"\d({digits})*"
        yield (style := rf"{whole}({point}\d+)?")
        yield f"{style}|{_EXPONENT}"
        return
    wholes = [_WHOLE, *(rf"(0|[1-9]\d?\d?({mark}\d\d\d)*)" for mark in marks)]
    places = max((len(fraction) for *_, fraction in split), default=1)
    shortest = [rf"{point}(0|\d*[1-9])", rf"({point}\d*[1-9])?"]
    for whole, fraction in product(wholes, ["", f"{point}0", *shortest, rf"{point}\d{{{places}}}"]):
        yield whole + fraction
    yield from (f"{_WHOLE}{fraction}|{_EXPONENT}" for fraction in shortest)


def _escaped(text: str) -> str:
    """A pattern for a text, in which a separator or a quote can be found again."""
    return "".join(f"\\x{ord(x):02x}" if x.isascii() and not x.isalpha() else x for x in text)
