"""Slips in names that are too rare to outvote them: "Mayfair Cmmons" among several other Commons.

That is weak evidence, as names honestly differ by a letter. It counts only in a table with many slips.
"""

import re
from collections import Counter
from collections.abc import Iterator

from dq_plugin.scanning.kinds.spelling import is_another, is_slip
from dq_plugin.scanning.neighbours import neighbours
from dq_plugin.scanning.rules import Lookup, Rule, Suspect, sentence
from dq_plugin.scanning.table import Table

_CONFIDENCE = 0.65
_MANY_SLIPS = 0.01
"""The share of a table's text cells that must have been found misspelt."""
_WORD = re.compile(r"[^\W\d_]{5,}")
_WORD_VALUES = 3
"""A word is established if so many different values have it."""
_SHORTEST = 8
"""Shorter names honestly differ by a letter too often."""


def learn(table: Table) -> Iterator[Rule]:
    if table.slips < _MANY_SLIPS * table.rows * sum(1 for _ in table.text_columns()):
        return
    for column in table.text_columns():
        if column.family != "text" or column.profile.is_personal:
            continue
        counts = column.trusted()
        once = [text for text, n in counts.items() if n == 1 and len(text) >= _SHORTEST]
        repeated = [text for text, n in counts.items() if n > 1]
        wrong = _by_words(counts, once) | _nearest(once, repeated)
        if wrong:
            column.mend(wrong)
            yield Rule(
                kind="spelling",
                columns=[column],
                description=f"{column.name} spells its words as its other values do",
                problem=f"{column.name} has a slip of the hand",
                note=sentence('{} is one letter from "{}"', column, "dq_expected"),
                confidence=_CONFIDENCE,
                suspects=[Suspect(column, "dq_expected")],
                lookup=Lookup(column.text, {text: (right, _CONFIDENCE) for text, right in wrong.items()}),
            )


def _nearest(rare: list[str], common: list[str]) -> dict[str, str]:
    """Where a letter is added, missing, or out of place. Another letter or ending makes another word."""
    found: dict[str, str] = {}
    for text, right, edits in neighbours(rare, common):
        is_ending = text.rstrip("s.") == right.rstrip("s.")
        if is_slip(text, right) and not is_ending and not is_another(text, right, edits):
            found.setdefault(text, right)
    return found


def _by_words(counts: dict[str, int], once: list[str]) -> dict[str, str]:
    words = Counter(word for text in counts for word in set(_WORD.findall(text)))
    established = [word for word, n in words.most_common() if n >= _WORD_VALUES]
    right = _nearest([word for word, n in words.items() if n == 1], established)
    respelt = {text: _WORD.sub(lambda word: right.get(word[0], word[0]), text) for text in once}
    return {text: each for text, each in respelt.items() if each != text}
