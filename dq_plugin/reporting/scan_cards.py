"""Draw what a scan found from plain rows. `scan_queries` finds them."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import ClassVar

from dq_plugin.reporting.charts import Card, Table, figure
from dq_plugin.reporting.privacy import Privacy
from dq_plugin.reporting.queries import Tuples
from dq_plugin.reporting.scan_queries import TAIL, Problem, Profile

_KINDS_BESIDE = 8
"""An overview with more kinds is too wide to stand beside the problems."""
_FAINTEST = 0.12
_YEARS = range(1900, 2101)


@dataclass(frozen=True)
class ProblemRow:
    """Every second piece of `sentence` is a column's name. `size` is a share of the largest problem."""

    flagged: int
    size: float
    sentence: list[str]
    examples: Table | None


@dataclass(frozen=True)
class Problems:
    macro: ClassVar[str] = "problems"
    rows: Sequence[ProblemRow]


@dataclass(frozen=True)
class Overview:
    """A row is a column's name, or None, with a count and a shade from 0 to 1 for each kind."""

    macro: ClassVar[str] = "overview"
    kinds: Sequence[str]
    rows: Sequence[tuple[str | None, Sequence[tuple[int, float]]]]


@dataclass(frozen=True)
class ProfileRow:
    column: Profile
    flagged: int
    filled: str
    usual: str
    extremes: str
    shapes: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Profiles:
    macro: ClassVar[str] = "profiles"
    rows: Sequence[ProfileRow]


def problems(
    found: Sequence[Problem], columns: Sequence[Profile], people: Set[str], key: str | None, privacy: Privacy
) -> Card:
    personal = {x.name for x in columns if x.is_personal or (x.name in people and x.role != "amount")}
    dates = {each.name for each in columns if each.role == "date"}
    rows = []
    for each in found:
        sentence = privacy.problem(each.kind, each.sentence, each.columns, personal=personal, dates=dates)
        examples = [(at, note, {None: "", "": "(blank)"}.get(fix, fix)) for at, note, fix in each.examples]
        table = Table((key or "Row", "Finding", "Suggestion"), examples) if examples else None
        size = each.flagged / found[0].flagged
        rows.append(ProblemRow(each.flagged, size, _around_names(sentence, each.columns), table))
    note = "The number of cells, or whole rows, that are probably wrong."
    return Card("Problems by size", note, Problems(rows), wide=bool(privacy.rows))


def overview(found: Tuples) -> Card:
    """The columns and kinds that have most findings come first."""
    counts = {(column, kind): n for column, kind, n in found}
    columns, kinds = ([name for name, _ in _totals(found, place).most_common()] for place in (0, 1))
    # On a linear scale, one large problem would turn all the others white.
    top = math.log1p(max(counts.values()))
    rows = []
    for column in columns:
        cells = [counts.get((column, kind), 0) for kind in kinds]
        rows.append((column, [(n, max(math.log1p(n) / top, _FAINTEST)) for n in cells]))
    note = "Likely errors by column and kind. Columns that have none are left out."
    return Card("Where they are", note, Overview(kinds, rows), wide=len(kinds) > _KINDS_BESIDE)


def profiles(
    columns: Sequence[Profile], usual: Mapping[str, Sequence[str]], found: Tuples, privacy: Privacy
) -> Card:
    flagged = _totals(found, 0)
    rows = [
        ProfileRow(
            x,
            flagged[x.name],
            share(1 - x.nulls / x.n),
            _span(_rounded(usual.get(x.name, ()), x.role)),
            _span([x.low, x.high]) if privacy.rows else "",
            [
                (privacy.shape(each["shape"]), share(each["share"]))
                for each in x.shapes
                if privacy.may_name(round(each["share"] * (x.n - x.nulls)), each["share"])
            ],
        )
        for x in columns
    ]
    note = (
        f"A usual range is rounded outwards, and holds at least the middle {1 - 2 * TAIL:.0%} of the values. "
        "In a shape, '9' is a digit, 'A' a capital and 'a' a small letter."
    )
    return Card("Columns", note, Profiles(rows), wide=True)


def share(x: float) -> str:
    """A percentage that is rounded neither to nothing nor to all.

    >>> share(0.99999), share(1), share(0.00001), share(0.256)
    ('99.9%', '100%', '0.1%', '25.6%')
    """
    return f"{round(100 * (min(max(x, 0.001), 0.999) if 0 < x < 1 else x), 1):g}%"


def _totals(found: Tuples, place: int) -> Counter[str]:
    totals: Counter[str] = Counter()
    for each in found:
        totals[each[place]] += each[-1]
    return totals


def _around_names(sentence: str, names: Sequence[str]) -> list[str]:
    """A column may be named like a word of the sentence, so only its first mention counts.

    >>> _around_names("a is not a sum of a b", ["a", "a b"])
    ['', 'a', ' is not a sum of ', 'a b', '']
    """
    pattern = "|".join(re.escape(each) for each in sorted(names, key=len, reverse=True))
    pieces: list[str] = []
    end = 0
    for match in re.finditer(rf"(?<!\w)({pattern})(?!\w)", sentence) if names else ():
        if match[0] not in pieces[1::2]:
            pieces += [sentence[end : match.start()], match[0]]
            end = match.end()
    return [*pieces, sentence[end:]]


def _rounded(ends: Sequence[str], role: str) -> list[str]:
    """Dates' months, or numbers' first two digits, outwards. Text that was not read as either gives nothing.

    >>> _rounded(["2013", "31456.5"], "amount"), _rounded(["1995", "2013"], "amount"), _rounded(["x"], "date")
    (['2,000', '32,000'], ['1995', '2013'], [])
    >>> _rounded(["95.6", "104.9"], "amount"), _rounded(["0.129", "0.57"], "amount")
    (['95', '110'], ['0.12', '0.57'])
    """
    if role == "date":
        return [each[:7] for each in ends] if all(re.match(r"\d{4}-\d\d-\d\d", x) for x in ends) else []
    try:
        numbers = [float(each) for each in ends]
    except ValueError:
        return []
    if all(each.is_integer() and each in _YEARS for each in numbers):
        return [f"{each:.0f}" for each in numbers]
    return [
        figure(float(Context(prec=2, rounding=way).create_decimal(repr(each))), ",.12g")
        for each, way in zip(numbers, (ROUND_FLOOR, ROUND_CEILING), strict=False)
    ]


def _span(ends: Sequence[str | None]) -> str:
    return "" if None in ends else " to ".join(dict.fromkeys(filter(None, ends)))
