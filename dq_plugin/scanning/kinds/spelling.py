"""Rare values that are a slip of the hand away from a common one.

Honest values are near each other too, as short codes and names are. So a rare value counts only where such
neighbours are far more frequent than among the common values, or where its row's other cells say so.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from rapidfuzz.distance import OSA

from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.kinds.shapes import outline, shape
from dq_plugin.scanning.neighbours import neighbours
from dq_plugin.scanning.rules import FLAGGED, Lookup, Rule, Suspect, sentence
from dq_plugin.scanning.table import Table
from dq_plugin.scanning.witnesses import Witnesses

_TIMES_ONCE, _TIMES_REPEATED = 4, 8
"""The right spelling is so many times as common as a variant that occurs once, and as one that repeats."""
_SHORT, _LONGEST = 3, 200
"""Up to the first length a text is an abbreviation, and beyond the second it is prose."""
_WORDS = re.compile(r"[^\W_]+")
_USUAL_SHAPE = 0.005
"""A shape with this share of the rows is one of the column's own."""
_CHANCE = {1: 1.0, 2: 0.3, 3: 0.2, 4: 0.08, 5: 0.04, 6: 0.03, 7: 0.02}
_LEAST_CHANCE = 0.01
"""How often an honest value lies an edit from another, by the characters that they share for each edit."""
_FORMATTING = 0.9
"""The confidence in a variant that differs only in case, spaces or punctuation."""
_RIVAL = 20
"""No spelling is suggested if another is as near, and at least one in so many times as common."""
_SHOWN_SLIPS, _DOUBTFUL_ODDS = 3, 0.6
"""Until a column shows so many one-off slips, what may be a word of its own needs its row to speak against
it. So does a person's name, always."""
_LEAST_ODDS = 0.1
"""Of a long variant in a column that shows few others. Its row's cells can still raise them."""
_LONG_WORD = 9
"""Few words of this length have another word one letter away."""
_LISTED, _SUREST = 0.3, 0.98
_RIGHT = """coalesce('"' || dq_expected || '"', 'one of several common values')"""

Entries = dict[str, tuple[str | None, float]]
"""Each variant's right spelling, if only one is likely, and the confidence that it is a variant."""


def learn(table: Table) -> Iterator[Rule]:
    for column in table.text_columns():
        if column.family != "text" or column.role == "date":
            continue
        counts = {text: n for text, n in column.trusted().items() if len(text) <= _LONGEST}
        entries: Entries = {text: (right, _FORMATTING) for text, right in _reformatted(counts).items()}
        entries |= _misspelt(table, column, {text: n for text, n in counts.items() if text not in entries})
        table.slips += sum(counts[text] for text, (_, sure) in entries.items() if sure > _FORMATTING)
        if entries:
            column.mend({text: right for text, (right, sure) in entries.items() if sure >= FLAGGED})
            yield Rule(
                kind="spelling",
                columns=[column],
                description=f"{column.name} has one spelling for each value",
                problem=f"{column.name} is a rare spelling of a common value",
                note=sentence("{} is a rare spelling of {}", column, _RIGHT),
                confidence="dq_confidence",
                suspects=[Suspect(column, "dq_expected")],
                lookup=Lookup(column.text, entries),
            )


def _reformatted(counts: dict[str, int]) -> dict[str, str]:
    """Values that equal a commoner one but for case, spaces, or a stop. A- is not A, nor 4.19 41.9."""
    usual: dict[str, str] = {}
    found = {}
    for text, n in counts.items():
        spaced = " ".join(text.split())
        right = usual.setdefault(spaced.lower().rstrip(".,;"), text)
        # The two cases of a lone letter may be two codes.
        times = 0 if right == spaced else _TIMES_ONCE * (1 if len(spaced) > 1 else _TIMES_REPEATED)
        if right != text and counts[right] >= times * n:
            found[text] = right
    return found


def _misspelt(table: Table, column: Column, counts: dict[str, int]) -> Entries:
    common = [text for text, n in counts.items() if n >= _TIMES_ONCE]
    if not (common and (suspects := _suspects(counts))):
        return {}
    near = defaultdict(list)
    for text, right, edits in neighbours(suspects, common):
        if not is_another(text, right, edits):
            near[text].append((edits, -counts[right], right))
    variants: dict[str, tuple[str, int]] = {}
    nearest_honest = []
    # The commonest come first, so it is known by then which of a value's neighbours are variants themselves.
    for text, n in counts.items():
        if n < _TIMES_ONCE and text not in near:
            continue
        times = _TIMES_ONCE if n == 1 else _TIMES_REPEATED
        others = [each for each in near.get(text, ()) if each[2] not in variants and counts[each[2]] >= n]
        if rights := [each for each in others if counts[each[2]] >= n * times]:
            edits, _, right = min(rights)
            variants[text] = right, edits
        elif n >= _TIMES_ONCE:
            nearest_honest.append(min(others)[0] if others else np.inf)
    if not variants:
        return {}
    # Only the rarer of two honest neighbours has been counted.
    crowding = {
        edits: 2 * sum(each <= edits for each in nearest_honest) / (len(nearest_honest) + 1)
        for edits in {edits for _, edits in variants.values()}
    }
    limit = max(counts[text] for text in variants)
    share = len(variants) / sum(
        n <= min(limit, _TIMES_ONCE) or text in variants for text, n in counts.items()
    )
    once = sum(counts[text] == 1 for text in variants)
    witnesses = Witnesses(table, column)
    found: Entries = {}
    for text, (right, edits) in variants.items():
        chance = max(crowding[edits], _chance(text, right, edits))
        odds = max(share / chance - 1, _LEAST_ODDS * (chance < _CHANCE[2]))
        if column.profile.is_personal or (once < _SHOWN_SLIPS and _may_be_a_word(text, right, counts[text])):
            odds = min(odds, _DOUBTFUL_ODDS)
        odds *= witnesses.odds(text, right)
        if (sure := min(odds / (1 + odds), _SUREST)) >= _LISTED:
            rivals = (x for n, _, x in near[text] if n == edits and x != right and x not in variants)
            is_open = any(_RIVAL * counts[each] >= counts[right] for each in rivals)
            found[text] = None if is_open else right, round(sure, 3)
    return found


def _suspects(counts: dict[str, int]) -> list[str]:
    """The texts, less the codes of a usual shape: V4581 is no misspelt 4581."""
    shapes = list(map(shape, counts))
    rows: Counter[str] = Counter()
    for form, n in zip(shapes, counts.values(), strict=True):
        rows[form] += n
    outlines: Counter[str] = Counter()
    for form, n in rows.items():
        outlines[outline(form)] += n
    least = _USUAL_SHAPE * rows.total()
    codes = {form for form in rows if 2 * form.count("9") > len(form) and outlines[outline(form)] >= least}
    return [text for text, form in zip(counts, shapes, strict=True) if form not in codes]


def _chance(text: str, right: str, edits: int) -> float:
    if len(text) == len(right) and sorted(text) != sorted(right):
        if len(right) <= _SHORT:
            return 1.0  # US and UK.
        pairs = zip(_WORDS.findall(text), _WORDS.findall(right), strict=False)
        if all(len(word) == len(other) < _SHORT for word, other in pairs if word != other):
            return _CHANCE[2]  # US-East and UK-East.
    return _CHANCE.get(max(min(len(text), len(right)) // edits, min(len(right), 2)), _LEAST_CHANCE)


def is_slip(text: str, right: str) -> bool:
    """Whether one letter is added, missing, or out of place."""
    return OSA.distance(text, right) == 1 and (len(text) != len(right) or sorted(text) == sorted(right))


def _may_be_a_word(text: str, right: str, rows: int) -> bool:
    """Iceland and Daniela are words. A letter that is dropped, doubled or out of place seldom makes one."""
    is_ending = text.startswith(right) and text[-1] != right[-1]
    return (not is_slip(text, right) or is_ending) and (rows > 2 or len(right) < _LONG_WORD)


def is_another(text: str, right: str, edits: int) -> bool:
    """Whether the two differ as honest values do: in their numbers, a sign, a word, or a lone letter."""
    if re.sub(r"[\d+<>=-]", "", text) == re.sub(r"[\d+<>=-]", "", right) and not (
        any(map(str.isalpha, text))
        and re.findall(r"\d", text) == re.findall(r"\d", right)
        and len(right) > _SHORT + 1
    ):
        return True
    words, others = _WORDS.findall(text), _WORDS.findall(right)
    if len(words) != len(others):
        return edits > 1 and len(text) != len(right)
    changed = [(a, b) for a, b in zip(words, others, strict=True) if a != b]
    if edits > 1:
        # A slip keeps most of each word, and nearly its length: MALE is no FEMALE.
        return any(abs(len(a) - len(b)) > 1 or OSA.normalized_distance(a, b) > 0.5 for a, b in changed)
    return any(len(a) == len(b) == 1 or {*a, *b} <= {*"IVX"} for a, b in changed)
