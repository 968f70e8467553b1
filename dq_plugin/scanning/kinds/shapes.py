"""The shapes of codes, such as three capitals and five digits."""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

from rapidfuzz.distance import OSA

from dq_plugin.db.quoting import literal
from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.rules import Rule, cell_rule, percent, suggestions
from dq_plugin.scanning.table import Table
from dq_plugin.scanning.tails import LEAST_ROWS

_CONFIDENCE, _DOUBTFUL = 0.85, 0.35
_MOST_SHAPES, _MOST_WORDINGS = 12, 3
"""A column with more outlines, or more that have words, has no shape."""
_COMMON = 0.05
"""A shape with this share of the rows is honest."""
_REPEATS, _REPEATED_ROWS = 3, 10
"""So is a rare one, in so many rows, whose values repeat so often: slips are each a value of their own."""
_COVERED, _COVERED_IF_NEAR = 0.97, 0.7
"""The share of rows that the honest shapes must cover. Less will do if the rest are a slip away from them."""
_CLASSES = {"9": r"\d", "A": "[A-Z]", "a": "[a-z]"}
_SHAPE = str.maketrans(
    string.digits + string.ascii_uppercase + string.ascii_lowercase,
    "9" * 10 + "A" * 26 + "a" * 26,
)
_LOOK_ALIKES = str.maketrans("OoIlSB", "001158")
_NEAR = 0.8
"""The share of the misfits that must be such slips."""
_ABBREVIATION, _LONG = 4, 8
"""Capitals are a code up to the first length. From the second, a code without its stray letter is likely
right."""


def shape(text: str) -> str:
    """Each digit as 9, each capital as A, and each small letter as a."""
    return text.translate(_SHAPE)


def outline(text: str) -> str:
    """The shape, without the length of each run.

    >>> outline("PRV-51001")
    'A-9'
    """
    return _outline(shape(text))


@lru_cache(maxsize=10_000)
def _outline(form: str) -> str:
    return re.sub(r"([9Aa])\1+", r"\1", form)


def pattern(shapes: list[str], *, any_length: bool = False) -> str:
    r"""A regular expression for shapes of one outline.

    >>> pattern(["A99.9", "A999.9"])
    '[A-Z]\\d{2,3}\\.\\d'
    """
    runs = [[(mark, len(list(run))) for mark, run in groupby(each)] for each in shapes]
    pieces = []
    for places in zip(*runs, strict=True):
        mark, low, high = places[0][0], min(n for _, n in places), max(n for _, n in places)
        # A number that has three lengths is a count, and may have any.
        is_free = mark in _CLASSES and (any_length or high - low > 1)
        times = "+" if is_free else f"{{{low},{high}}}" if low < high else f"{{{low}}}" * (low > 1)
        pieces.append(_CLASSES.get(mark, re.sub(r"([\\.^$*+?()[\]{}|])", r"\\\1", mark)) + times)
    return "".join(pieces)


def learn(table: Table) -> Iterator[Rule]:
    for column in table.text_columns():
        counts = column.trusted()
        if column.family == "number" or column.role == "free text" or sum(counts.values()) < LEAST_ROWS:
            continue
        rows: Counter[str] = Counter()
        values: Counter[str] = Counter()
        for text, n in counts.items():
            rows[form := shape(text)] += n
            values[form] += 1
        honest = _honest(rows, values)
        if _is_code(honest, rows) and (rule := _rule(column, counts, rows, honest)):
            yield rule


def _honest(rows: Counter[str], values: Counter[str]) -> list[str]:
    total = rows.total()
    return [
        form
        for form, n in rows.most_common()
        if n >= _COMMON * total or (n >= _REPEATED_ROWS and n >= _REPEATS * values[form])
    ]


def _is_code(honest: list[str], rows: Counter[str]) -> bool:
    """Words have no shape. Codes have digits, or are capitals of one length."""
    with_digits = sum(rows[form] for form in honest if "9" in form)
    return with_digits > rows.total() / 2 or (
        len(honest) == 1 and set(honest[0]) == {"A"} and len(honest[0]) <= _ABBREVIATION
    )


def _rule(column: Column, counts: dict[str, int], rows: Counter[str], honest: list[str]) -> Rule | None:
    outlines = defaultdict(list)
    for form in honest:
        outlines[outline(form)].append(form)
    # An address has digits too, but its words vary.
    if sum("a " in name or " a" in name.lower() for name in outlines) > _MOST_WORDINGS:
        return None
    # Dates that are not padded have every length, and whether they convert is another kind's matter.
    if len(outlines) > _MOST_SHAPES or (column.family == "date" and len(honest) > 1):
        return None
    # Where one number has several lengths, a rare length is no slip. Nor is it behind a prefix, if the bare
    # number varies: ICD-9 has 4019 and 25000, and so V103 beside V5869.
    bare_varies = len(outlines.get("9", ())) > 1
    expression = "|".join(
        pattern(forms, any_length=True)
        if len(forms) > 1 and name.count("9") == 1 and name.endswith("9") and "a" not in name
        else re.sub(r"\{\d+\}$", "+", pattern(forms))
        if bare_varies and name == "A9"
        else pattern(forms)
        for name, forms in outlines.items()
    )
    if column.is_identifier:
        # A counter goes from 9999 to 10000.
        expression = re.sub(r"(?<!\\d)(\\d\{\d+\})$", r"1?\1", expression)
    matches = re.compile(expression, re.ASCII).fullmatch
    odd = {form: n for form, n in rows.items() if not matches(form)}
    covered = 1 - sum(odd.values()) / rows.total()
    near = sum(n for form, n in odd.items() if any(OSA.distance(form, x) <= 2 for x in honest[:_MOST_SHAPES]))
    is_sure = covered >= _COVERED or near >= _NEAR * sum(odd.values())
    if covered < _COVERED_IF_NEAR:
        return None
    is_fixed = len(honest) == 1
    wrong = {
        text: next((x for x in _repairs(text) if matches(x) and (x in counts or is_fixed)), None)
        for text in (counts if odd else ())
        if not matches(text)
    }
    column.mend(wrong)
    shown = " or ".join(forms[0] for forms in list(outlines.values())[:3])
    return cell_rule(
        "shape",
        column,
        f"has a shape such as {shown}",
        f"lacks the usual shape, such as {shown}",
        _CONFIDENCE if is_sure else _DOUBTFUL,
        why=f"{percent(covered)} of its cells have it",
        where=f"NOT regexp_full_match({column.text}, {literal(expression)})",
        macro=("dq_pattern", column.text, literal(expression)),
        lookup=suggestions(column, wrong),
    )


def _repairs(text: str) -> Iterator[str]:
    """What the text may have been, the likeliest first."""
    text = text.strip(" ?*.,;'\"")
    yield from (text, text.upper(), text.lower(), text.translate(_LOOK_ALIKES), text.replace(" ", ""))
    if len(stray := re.findall("[a-z]", text)) == 1 and len(text) >= _LONG:
        yield text.replace(stray[0], "")
