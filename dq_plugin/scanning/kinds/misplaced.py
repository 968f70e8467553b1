"""A value that was typed at the end of the cell before its own: "Dallas TX" beside a blank state."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from dq_plugin.db.quoting import literal
from dq_plugin.scanning.columns import BLANK, Column
from dq_plugin.scanning.rules import Rule, Suspect, sentence
from dq_plugin.scanning.table import Table

_CONFIDENCE = 0.9
_LAST_WORD = r"^(.*[^\s,;])[\s,;]+([^\s,;]+)$"
_LEAST_ROWS = 2
_LIFT = 10
"""Where the next cell is blank, the last word is one of its values so many times as often as elsewhere."""


def learn(table: Table) -> Iterator[Rule]:
    for first, second in pairwise(table.columns):
        blank = second.raw == BLANK
        if not (first.holds_text and second.holds_text and second.family == "text" and blank.any()):
            continue
        endings = [text.replace(",", " ").rpartition(" ") for text in first.texts]
        fits = np.array([bool(rest.strip()) and word in second.counts for rest, _, word in endings] + [False])
        moved, elsewhere = fits[first.raw[blank]], fits[first.raw[~blank]]
        if moved.sum() >= _LEAST_ROWS and moved.mean() > _LIFT * (elsewhere.sum() + 1) / (len(elsewhere) + 1):
            found = set(first.raw[blank][moved].tolist())
            first.mend({first.texts[i]: endings[i][0].rstrip(" ;") for i in found})
            words = sorted({endings[i][2] for i in found})
            yield _rule(first, second, words, Suspect(first, _part(first, 1)))
            yield _rule(first, second, words, Suspect(second, _part(first, 2)))


def _part(column: Column, group: int) -> str:
    return f"regexp_extract({column.text}, {literal(_LAST_WORD)}, {group})"


def _rule(first: Column, second: Column, words: list[str], suspect: Suspect) -> Rule:
    """Both cells are wrong, so each has a rule."""
    is_first = suspect.column is first
    return Rule(
        kind="misplaced value",
        columns=[first, second] if is_first else [second, first],
        description=f"{first.name} does not end with {second.name}"
        if is_first
        else f"{second.name} is in its own column",
        problem=f"{first.name} ends with what belongs in {second.name}"
        if is_first
        else f"{second.name} is blank, and stands at the end of {first.name}",
        note=sentence("{} is blank, and {} ends with one of its values", second, first),
        confidence=_CONFIDENCE,
        suspects=[suspect],
        where=f"{second.sql} IS NULL AND {_part(first, 2)} IN ({', '.join(map(literal, words))})",
    )
