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

_TIMES_ONCE, _TIMES_REPEATED = 4, 8
"""The right spelling is so many times as common as a variant that occurs once, and as one that repeats."""
_LONGEST = 200
_USUAL_SHAPE = 0.005
_CHANCE = {1: 1.0, 2: 0.3, 3: 0.2, 4: 0.08, 5: 0.04, 6: 0.03, 7: 0.02}
_LEAST_CHANCE = 0.01
"""How often an honest value lies an edit from another, by the characters that they share for each edit."""
_FORMATTING = 0.9
"""The confidence in a variant that differs only in case, spaces or punctuation."""
_WITNESS = 8
"""The odds by which the row's other cells speak for a slip, or against it."""
_COINCIDENCE = 0.1
_LISTED, _SUREST = 0.3, 0.98


def learn(table: Table) -> Iterator[Rule]:
    for column in table.text_columns():
        if column.family != "text" or column.role == "date":
            continue
        counts = {text: n for text, n in column.trusted().items() if len(text) <= _LONGEST}
        entries = {text: (right, _FORMATTING) for text, right in _reformatted(counts).items()}
        entries |= _misspelt(table, column, {text: n for text, n in counts.items() if text not in entries})
        if entries:
            column.mend({text: right for text, (right, sure) in entries.items() if sure >= FLAGGED})
            yield Rule(
                kind="spelling",
                columns=[column],
                description=f"{column.name} has one spelling for each value",
                problem=f"{column.name} is a rare spelling of a common value",
                note=sentence('{} is a rare spelling of "{}"', column, "dq_expected"),
                confidence="dq_confidence",
                suspects=[Suspect(column, "dq_expected")],
                lookup=Lookup(column.text, entries),
            )


def _reformatted(counts: dict[str, int]) -> dict[str, str]:
    """Values that equal a commoner one but for case, spaces, or a stop. A- is not A, nor 4.19 41.9."""
    usual: dict[str, str] = {}
    found = {}
    for text, n in counts.items():
        plain = " ".join(text.lower().split()).rstrip(".,;")
        right = usual.setdefault(plain, text)
        is_padded = right == " ".join(text.split())
        if (right != text and (is_padded or (counts[right] >= _TIMES_ONCE * n and len(plain) > 1))) or (
            right != text and len(plain) == 1 and counts[right] >= _TIMES_REPEATED * _TIMES_ONCE * n
        ):
            found[text] = right
    return found


def _misspelt(table: Table, column: Column, counts: dict[str, int]) -> dict[str, tuple[str, float]]:
    common = [text for text, n in counts.items() if n >= _TIMES_ONCE]
    if not common:
        return {}
    near = defaultdict(list)
    for text, right, edits in neighbours(_suspects(counts), common):
        if not _is_another(text, right, edits):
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
    witnesses = _Witnesses(table, column)
    found = {}
    for text, (right, edits) in variants.items():
        chance = max(crowding[edits], _chance(text, right, edits))
        odds = max(share / chance - 1, 0.1 * (chance < 0.3)) * witnesses.odds(text, right)
        if (sure := min(odds / (1 + odds), _SUREST)) >= _LISTED:
            found[text] = right, round(sure, 3)
    return found


def _suspects(counts: dict[str, int]) -> list[str]:
    """The texts, less the codes of a usual shape: V4581 is no misspelt 4581."""
    shapes = {text: shape(text) for text in counts}
    rows: Counter[str] = Counter()
    for text, form in shapes.items():
        rows[form] += counts[text]
    outlines: Counter[str] = Counter()
    for form, n in rows.items():
        outlines[outline(form)] += n
    least = _USUAL_SHAPE * rows.total()
    codes = {form for form in rows if 2 * form.count("9") > len(form) and outlines[outline(form)] >= least}
    return [text for text, form in shapes.items() if form not in codes]


def _chance(text: str, right: str, edits: int) -> float:
    length = min(len(text), len(right))
    if len(right) <= 3 and len(text) == len(right) and sorted(text) != sorted(right):
        return 1.0  # US and UK.
    return _CHANCE.get(max(length // edits, min(len(right), 2)), _LEAST_CHANCE)


def _is_another(text: str, right: str, edits: int) -> bool:
    """Whether the two differ as honest values do: in their numbers, a sign, a word, or a lone letter."""
    if re.sub(r"[\d+<>=-]", "", text) == re.sub(r"[\d+<>=-]", "", right) and not (
        any(map(str.isalpha, text)) and re.findall(r"\d", text) == re.findall(r"\d", right) and len(right) > 4
    ):
        return True
    words, others = re.findall(r"\w+", text), re.findall(r"\w+", right)
    if len(words) != len(others):
        return edits > 1
    changed = [(a, b) for a, b in zip(words, others, strict=True) if a != b]
    if edits > 1:
        # A slip keeps most of each word, and nearly its length: MALE is no FEMALE.
        return any(abs(len(a) - len(b)) > 1 or OSA.normalized_distance(a, b) > 0.5 for a, b in changed)
    return any(len(a) == len(b) == 1 or {*a, *b} <= {*"IVX"} for a, b in changed)


class _Witnesses:
    """Whether a variant's rows have in the other columns what the right spelling's rows have."""

    def __init__(self, table: Table, column: Column) -> None:
        others = [each.raw for each in table.columns if each is not column]
        self._cells = np.column_stack(others) + 1 if others else np.zeros((len(column.raw), 0), int)
        self._shares = [np.bincount(each) / len(each) for each in self._cells.T]
        order = np.argsort(column.raw, kind="stable")
        starts = np.searchsorted(column.raw[order], np.arange(len(column.texts) + 1))
        self._rows = {text: order[starts[i] : starts[i + 1]] for i, text in enumerate(column.texts)}
        self._marks: dict[str, list[tuple[int, int]]] = {}

    def odds(self, text: str, right: str) -> float:
        if text not in self._rows or len(self._rows.get(right, ())) < _TIMES_ONCE:
            return 1
        own = self._cells[self._rows[text]]
        # A value whose rows share a cell, not by chance and unlike the common one's, is another thing.
        for place in np.flatnonzero((own == own[0]).all(axis=0) & (own[0] > 0)) if len(own) > 1 else ():
            chance = self._shares[place][own[0, place]] ** (len(own) - 1) * own.shape[1]
            if chance < _COINCIDENCE and own[0, place] not in self._cells[self._rows[right], place]:
                return 1 / _WITNESS**2
        votes = [np.mean(own[:, place] == code) >= 0.5 for place, code in self._marks_of(right)]
        return float(_WITNESS ** float(np.clip(sum(votes) - (len(votes) - sum(votes)) / 1.5, -2, 2)))

    def _marks_of(self, text: str) -> list[tuple[int, int]]:
        """The cells that nearly all of a value's rows have, and that are not common in the table."""
        if text not in self._marks:
            rows = self._cells[self._rows[text][:50]]
            usual = np.sort(rows, axis=0)[len(rows) // 2]
            self._marks[text] = [
                (int(place), usual[place])
                for place in np.flatnonzero((np.mean(rows == usual, axis=0) >= 0.85) & (usual > 0))
                if self._shares[place][usual[place]] < 0.25
            ]
        return self._marks[text]
