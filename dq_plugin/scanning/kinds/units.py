"""Numbers with a unit typed into the cell: 12 oz among plain numbers, or 12 oz beside 12 OZ."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from dq_plugin.db.quoting import literal
from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.rules import Rule, cell_rule, suggestions
from dq_plugin.scanning.table import Table

_CONFIDENCE = 0.9
_WITH_UNIT = r"(?:[$€£] ?(-?\d+(?:\.\d+)?))|(-?\d+(?:\.\d+)?)( ?[%$€£°].*| [A-Za-z][^0-9]*|[a-z]{2,}\.?)"
_NEARLY_ALL = 0.9
"""A column of codes holds amounts if this share of its cells are a number and a unit."""
_ONE_SPELLING = 0.8
"""A unit that a program wrote has one spelling. If its commonest has under this share, people typed it."""
_FACTORS = re.compile(r"(?i)\s*(k|m|mn|mm|b|bn|thousand|mil\w*|bil\w*|lakhs?|crores?)\b")
_USUAL_UNIT = 1 / 3
"""A unit in fewer rows is not the column's own."""


def learn(table: Table) -> Iterator[Rule]:
    matches = re.compile(_WITH_UNIT).fullmatch
    for column in table.text_columns():
        counts = column.trusted()
        if column.reading and (column.reading.parser.unit or column.family == "date"):
            continue
        found = {text: match for text in counts if (match := matches(text))}
        units: Counter[str] = Counter()
        for text, match in found.items():
            units[match[3] or text[0]] += counts[text]
        if not found or not (column.family == "number" or _is_typed_by_hand(units, sum(counts.values()))):
            continue
        usual = _letters(units.most_common(1)[0][0])[:1]
        wrong = {
            text: _bare(column, match[1] or match[2], unit, is_usual=_letters(unit)[:1] == usual)
            for text, match in found.items()
            for unit in [match[3] or text[0]]
        }
        column.mend(wrong)
        yield cell_rule(
            "stray unit",
            column,
            "is a number without a unit",
            "has a unit typed in with the number",
            _CONFIDENCE,
            where=f"regexp_full_match({column.text}, {literal(_WITH_UNIT)})",
            lookup=suggestions(column, wrong),
        )


def _is_typed_by_hand(units: Counter[str], rows: int) -> bool:
    ((usual, n),) = units.most_common(1)
    alike = sum(each for unit, each in units.items() if _letters(unit) == _letters(usual))
    return units.total() >= _NEARLY_ALL * rows and n < _ONE_SPELLING * alike and alike > _USUAL_UNIT * rows


def _letters(unit: str) -> str:
    return re.sub(r"[\s.]", "", unit.lower())


def _bare(column: Column, number: str, unit: str, *, is_usual: bool) -> str | None:
    """The number alone, if its unit is the column's. Among fractions, 5% is 0.05."""
    value, plain = (
        float(number),
        abs(column.numbers[np.isfinite(column.numbers)] if column.reading else np.empty(0)),
    )
    if len(plain):
        if "%" in unit and value:
            value = min(value, value / 100, key=lambda each: abs(np.log(abs(each) / (np.median(plain) or 1))))
        is_usual = plain.min() / 2 <= abs(value) <= 2 * plain.max()
    if not is_usual or _FACTORS.match(unit):
        return None
    return f"{value:.15g}" if "." in number or value != float(number) else number
