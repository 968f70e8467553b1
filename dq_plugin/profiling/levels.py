"""The order of levels that are quantities in words, such as "< 1 year", "2 years" and "10+ years"."""

import re
from collections.abc import Sequence

_BELOW = r"<=?|≤|(?:less|fewer) than|under|below|up to"
_ABOVE = r">=?|≥|(?:more|greater) than|over|above|at least"
_NUMBER = r"-?(?:0|[1-9]\d*(?:,\d\d\d)*)(?:\.\d+)?"
_UNIT = r"%|[^\W\d]+"
_LEVEL = re.compile(
    rf"(?:x ?)?(?:(?P<below>{_BELOW})|(?P<above>{_ABOVE}|[\[(]))? ?"
    rf"[$€£]?(?P<low>{_NUMBER}) ?(?P<own_unit>{_UNIT})??"
    rf"(?: ?(?:[-\u2013,]|to|(?P<between><=? ?x ?<=?)) ?[$€£]?(?P<high>{_NUMBER}))?"
    rf" ?(?P<plus>\+)? ?(?P<unit>{_UNIT})??"
    r" ?(?:(?P<less>or less|or fewer|and under)|(?P<more>\+|or more|and over))?[\])]?"
)
_MARKS = ("below", "above", "between", "plus", "less", "more")
_SCALES = (
    {"day": 1, "week": 7, "month": 365 / 12, "mo": 365 / 12, "year": 365, "yr": 365},
    {"": 1, "k": 1e3, "m": 1e6},
)
"""Units that can be compared with each other."""

_FEWEST_LEVELS = 3
"""Two levels are in order either way."""


def natural_order(levels: Sequence[str]) -> list[str]:
    """The levels that are quantities, rising, if they are most of the levels. Otherwise none.

    Bare numbers and ranges may be codes, so some level must have a unit or an open end.

    >>> natural_order(["10+ years", "n/a", "2 years", "< 6 months", "6 months"])
    ['< 6 months', '6 months', '2 years', '10+ years']
    """
    read = {level: found for level in levels if (found := _LEVEL.fullmatch(level.strip().lower()))}
    units = {level: _unit(found) for level, found in read.items()}
    named = set(units.values()) - {""}
    scale = next((each for each in _SCALES if set(units.values()) <= each.keys()), {})
    is_marked = named or any(any(found.group(*_MARKS)) for found in read.values())
    if len(read) < max(_FEWEST_LEVELS, len(levels) / 2) or not is_marked or (len(named) > 1 and not scale):
        return []

    def place(level: str) -> tuple[float, int, str]:
        found = read[level]
        side = -1 if found["below"] or found["less"] else any(found.group("high", *_MARKS))
        return _number(found["low"]) * scale.get(units[level], 1), side, level

    return sorted(read, key=place)


def _unit(level: re.Match[str]) -> str:
    """That of its first number: k in 10-20k, but none in 500-1k."""
    is_shared = not level["high"] or _number(level["low"]) <= _number(level["high"])
    return (level["own_unit"] or (is_shared and level["unit"]) or "").removesuffix("s")


def _number(text: str) -> float:
    return float(text.replace(",", ""))
