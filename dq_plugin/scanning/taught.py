"""New rules, from the cells that reviewers corrected although nothing had found them.

People hand back the rows that they changed, which say nothing of how many others are wrong. So a lesson
reaches common cells only from rows that were not picked for their errors. Others teach only odd cells.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from rapidfuzz.distance import OSA

from dq_plugin.db.quoting import literal
from dq_plugin.scanning.answers import LEARNED, Answer
from dq_plugin.scanning.columns import BLANK, Column
from dq_plugin.scanning.kinds.shapes import outline, pattern
from dq_plugin.scanning.lessons import grouped, posterior
from dq_plugin.scanning.rules import FLAGGED, Lookup, Rule, cell_rule
from dq_plugin.scanning.table import Table

UNSUSPECTED, BLANK_PRIOR = 0.1, 0.25
"""The chance that a cell is wrong although no rule finds it, and the same for a blank."""
ODD = 0.05
"""Cells are odd if no larger share of their column is like them."""
_LEAST_ROWS = 8
"""A lesson about a whole column needs so many fair rows, and wrong cells of half as many values."""
_UNTOUCHED = 0.1
"""Rows that were not asked for are fair if this share of them needed no correction."""
_MOST_OUTLINES = 30
"""Names and sentences each have an outline of their own, which says nothing of others."""
_RESPELT, _CONFIDENCE = 0.3, 0.9
"""A correction of no larger share of its characters is a respelling."""
_ALIKE, _ALIKE_SHARE = 3, 0.9
"""A value is suggested for all blanks if so many of them, and such a share, were given it."""


def new_rules(table: Table, answers: Sequence[Answer]) -> Iterator[Rule]:
    fair = _fair_rows(answers)
    by_column = grouped(answers, lambda each: each.column)
    for column in table.columns:
        own = by_column.get(column.name, [])
        unfound = [each for each in own if each.kind in (None, LEARNED)]
        if any(each.wrong for each in unfound):
            filled = [each for each in unfound if each.value is not None]
            yield from _blanks(column, [each for each in unfound if each.value is None], fair)
            yield from _known_values(column, own)
            yield from _extremes(column, own, filled)
            yield from _shapes(column, filled, fair)


def _fair_rows(answers: Sequence[Answer]) -> set[object]:
    offered = {each.row for each in answers if not each.asked and each.kind in (None, LEARNED)}
    untouched = offered - {each.row for each in answers if each.wrong}
    is_fair = len(offered) >= _LEAST_ROWS and len(untouched) >= _UNTOUCHED * len(offered)
    return {each.row for each in answers if each.asked == "random" or (is_fair and each.row in offered)}


def _blanks(column: Column, answers: list[Answer], fair: set[object]) -> Iterator[Rule]:
    is_odd = np.mean(column.raw == BLANK) <= ODD
    answers = [each for each in answers if is_odd or each.asked or each.row in fair]
    if (sure := posterior(BLANK_PRIOR, 1 if is_odd else 2, answers)) >= FLAGGED:
        ((usual, n),) = Counter(each.corrected for each in answers).most_common(1)
        suggestion = usual if n >= max(_ALIKE, _ALIKE_SHARE * len(answers)) else None
        yield _rule(column, "is blank", sure, answers, f"{column.sql} IS NULL", suggestion)


def _known_values(column: Column, answers: Sequence[Answer]) -> Iterator[Rule]:
    """A word that was respelt or removed, and never accepted, is wrong wherever it stands."""
    accepted = {each.corrected if each.wrong else each.value for each in answers}
    odd = ODD * sum(column.counts.values())
    entries = {
        each.value: (each.corrected, _CONFIDENCE)
        for each in answers
        if each.value and each.value not in accepted and each.corrected is not None
        if _is_respelt(each.value, each.corrected, is_odd=column.counts.get(each.value, 0) <= odd)
    }
    if entries:
        holds, fails = "has no spelling that reviewers corrected", "has a spelling that reviewers corrected"
        yield cell_rule(LEARNED, column, holds, fails, _CONFIDENCE, lookup=Lookup(column.text, entries))


def _is_respelt(text: str, right: str, *, is_odd: bool) -> bool:
    """Another number is another value, and so is a common word that differs by more than its case."""
    if text.lower().split() == right.lower().split():
        return True
    digits, others = ([x for x in each if x.isdigit()] for each in (text, right))
    is_near = digits == others and OSA.normalized_distance(text.lower(), right.lower()) <= _RESPELT
    return is_odd and any(map(str.isalpha, text)) and (is_near or not (right or digits))


def _extremes(column: Column, answers: Sequence[Answer], filled: Sequence[Answer]) -> Iterator[Rule]:
    """Odd amounts beyond all that were accepted, and as far out as two that were corrected."""
    right = _numbers([each.corrected if each.wrong else each.value for each in answers])
    if not (column.is_amount and np.isfinite(right).any() and np.isfinite(column.numbers).any()):
        return
    values = _numbers([each.value for each in filled])
    for sign, mark, word in ((1, ">", "large"), (-1, "<", "small")):
        edge = max(np.nanmax(sign * right), np.nanquantile(sign * column.numbers, 1 - 2 * ODD))
        beyond = sign * values > edge
        found = [each for each, is_beyond in zip(filled, beyond, strict=True) if is_beyond]
        if (sure := posterior(UNSUSPECTED, 2, found)) >= FLAGGED:
            limit = literal(float(sign * np.min(sign * values[beyond])))
            yield _rule(column, f"is too {word}", sure, found, f"{column.value} {mark}= {limit}")


def _shapes(column: Column, filled: Sequence[Answer], fair: set[object]) -> Iterator[Rule]:
    shares: Counter[str] = Counter()
    for text, n in column.counts.items():
        shares[outline(text)] += n
    is_odd = {name: n <= ODD * shares.total() for name, n in shares.items()}
    sampled = [each for each in filled if each.row in fair]
    # Errors come together, so a row that was asked for its other cells counts as half a random one.
    doubtful = [each for each in filled if each.asked == "doubtful"]
    weight = 1 + len(doubtful) / 2
    overall = posterior((UNSUSPECTED + sum(each.wrong for each in doubtful) / 2) / weight, weight, sampled)
    groups = grouped(filled, lambda each: outline(each.value or ""))
    tests = {x: f"regexp_full_match({column.text}, {literal(pattern([x], any_length=True))})" for x in groups}
    if overall >= FLAGGED and _is_broad(sampled):
        spared = (name for name, group in groups.items() if posterior(overall, 1, group) < FLAGGED)
        where = " AND NOT ".join([f"{column.sql} IS NOT NULL", *map(tests.__getitem__, spared)])
        yield _rule(column, "is likely wrong", overall, sampled, where)
        return
    for name, group in groups.items():
        if is_odd.get(name):
            is_telling = len(group) > 1 or (len(shares) <= _MOST_OUTLINES and not set(name) <= set("Aa "))
        else:
            is_telling = _is_broad(group := [each for each in group if each.asked or each.row in fair])
        if is_telling and (sure := posterior(min(overall, BLANK_PRIOR), 1, group)) >= FLAGGED:
            yield _rule(column, "has a shape that reviewers corrected", sure, group, tests[name])


def _is_broad(answers: Sequence[Answer]) -> bool:
    return len(answers) >= _LEAST_ROWS and len({x.value for x in answers if x.wrong}) >= _LEAST_ROWS / 2


def _rule(
    column: Column,
    fails: str,
    confidence: float,
    answers: Sequence[Answer],
    where: str,
    suggestion: str | None = None,
) -> Rule:
    return cell_rule(
        LEARNED,
        column,
        f"is unlike the cells that reviewers corrected ({fails.removeprefix('is ')})",
        fails,
        confidence,
        why=f"reviewers corrected {sum(each.wrong for each in answers)} of {len(answers)} such cells",
        suggestion=literal(suggestion),
        where=where,
    )


def _numbers(texts: Sequence[str | None]) -> np.ndarray:
    def number(text: str | None) -> float:
        try:
            return float(text or "nan")
        except ValueError:
            return np.nan

    return np.array([number(each) for each in texts])
