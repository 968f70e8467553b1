"""What a few reviewed rows teach about all the others.

Like cells form a group: those that one rule finds, or those of one shape that no rule finds. A group's
chance of being wrong starts at what the scan thought, and is updated by the answers as a Beta posterior.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from rapidfuzz.distance import OSA

from dq_plugin.db.quoting import literal
from dq_plugin.scanning.answers import Answer
from dq_plugin.scanning.columns import Column
from dq_plugin.scanning.kinds.shapes import outline, pattern
from dq_plugin.scanning.rules import FLAGGED, Lookup, Rule, cell_rule
from dq_plugin.scanning.table import Table

KIND = "learned"
_RULE_PRIOR_CELLS = 2
"""A rule's own confidence counts as so many answers."""
_OF_ITS_KIND = 0.25
"""What an answer about another rule of its kind counts. Together they count as half an answer at most."""
_GRADED = 0.7
"""The prior of a rule whose confidence differs from cell to cell."""
UNSUSPECTED, BLANK_PRIOR = 0.1, 0.25
"""The chance that a cell is wrong although no rule finds it, and the same for a blank."""


def posterior(prior: float, weight: float, answers: Sequence[Answer]) -> float:
    return (prior * weight + sum(each.wrong for each in answers)) / (weight + len(answers))


def reweigh(rules: Sequence[Rule], answers: Sequence[Answer]) -> None:
    """Move each rule's confidence towards the share of its findings that were real."""
    by_kind = _grouped(answers, lambda each: each.kind)
    for rule in rules:
        if rule.kind == KIND or not (alike := by_kind.get(rule.kind)):
            continue
        prior = _GRADED if isinstance(rule.confidence, str) else rule.confidence
        own, others = ([x for x in alike if (x.rule == rule.name) == is_own] for is_own in (True, False))
        lent = min(_OF_ITS_KIND * len(others), 0.5)
        pooled = posterior(prior, _RULE_PRIOR_CELLS * len(others) / lent, others) if others else prior
        after = posterior(pooled, _RULE_PRIOR_CELLS, own)
        if isinstance(rule.confidence, str):
            ratio = literal(round(after / (1 - after) * (1 - prior) / prior, 4))
            rule.confidence = f"{ratio} * ({rule.sure}) / (({ratio} - 1) * ({rule.sure}) + 1)"
        else:
            rule.confidence = after


def new_rules(table: Table, answers: Sequence[Answer]) -> Iterator[Rule]:
    """Rules for the groups in which reviewers corrected cells that nothing had found."""
    by_column = _grouped(answers, lambda each: each.column)
    for column in table.columns:
        own = by_column.get(column.name, [])
        unfound = [each for each in own if each.kind in (None, KIND)]
        if not any(each.wrong for each in unfound):
            continue
        blanks, filled = [x for x in unfound if x.value is None], [x for x in unfound if x.value is not None]
        if (sure := posterior(BLANK_PRIOR, 1, blanks)) >= FLAGGED:
            yield _rule(column, "is blank", sure, blanks, where=f"{column.sql} IS NULL")
        yield from _known_values(column, own)
        yield from _extremes(column, own, filled)
        yield from _shapes(column, filled)


def _known_values(column: Column, answers: Sequence[Answer]) -> Iterator[Rule]:
    """A word that was respelt or removed, and never accepted, is wrong wherever it stands."""
    accepted = {each.corrected if each.wrong else each.value for each in answers}
    entries = {
        each.value: (each.corrected, 0.9)
        for each in answers
        if each.value
        and each.value not in accepted
        and each.corrected is not None
        and any(map(str.isalpha, each.value))
        if each.corrected == "" or _is_respelt(each.value, each.corrected)
    }
    if entries:
        yield cell_rule(
            KIND,
            column,
            "has no spelling that reviewers corrected",
            "has a spelling that reviewers corrected",
            0.9,
            lookup=Lookup(column.text, entries),
        )


def _is_respelt(text: str, right: str) -> bool:
    """Another number is another value."""
    digits, others = ([x for x in each if x.isdigit()] for each in (text, right))
    return digits == others and OSA.normalized_distance(text.lower(), right.lower()) <= 0.5


def _extremes(column: Column, answers: Sequence[Answer], filled: Sequence[Answer]) -> Iterator[Rule]:
    """Amounts beyond all that were accepted, and as far out as one that was corrected."""
    right = _numbers([each.corrected if each.wrong else each.value for each in answers])
    if not (column.is_amount and np.isfinite(right).any()):
        return
    values = _numbers([each.value for each in filled])
    for sign, mark, word in ((1, ">", "large"), (-1, "<", "small")):
        edge = np.nanmax(sign * right)
        beyond = sign * values > edge
        found = [each for each, is_beyond in zip(filled, beyond, strict=True) if is_beyond]
        if (sure := posterior(UNSUSPECTED, 1, found)) >= FLAGGED:
            limit = literal(float(sign * (edge + np.min(sign * values[beyond])) / 2))
            yield _rule(column, f"is too {word}", sure, found, where=f"{column.value} {mark} {limit}")


def _shapes(column: Column, filled: Sequence[Answer]) -> Iterator[Rule]:
    overall = posterior(UNSUSPECTED, 2, filled)
    groups = _grouped(filled, lambda each: outline(each.value or ""))
    chances = {name: posterior(overall, 1, group) for name, group in groups.items()}
    tests = {
        name: f"regexp_full_match({column.text}, {literal(pattern([name], any_length=True))})"
        for name in groups
    }
    if overall >= FLAGGED:
        spared = "".join(f" AND NOT {tests[name]}" for name, sure in chances.items() if sure < FLAGGED)
        yield _rule(column, "is likely wrong", overall, filled, where=f"{column.sql} IS NOT NULL{spared}")
        return
    # Names and sentences each have an outline of their own, which says nothing of others.
    common = Counter(map(outline, column.texts[:1000]))
    for name, sure in chances.items():
        if sure >= FLAGGED and (len(groups[name]) > 1 or (len(common) <= 30 and not set(name) <= set("Aa "))):
            yield _rule(column, "has a shape that reviewers corrected", sure, groups[name], where=tests[name])


def _rule(column: Column, fails: str, confidence: float, answers: Sequence[Answer], where: str) -> Rule:
    corrections = Counter(each.corrected for each in answers if each.wrong)
    ((usual, n),) = corrections.most_common(1)
    return cell_rule(
        KIND,
        column,
        f"is unlike the cells that reviewers corrected ({fails.removeprefix('is ')})",
        fails,
        confidence,
        why=f"reviewers corrected {corrections.total()} of {len(answers)} such cells",
        suggestion=literal(usual if n > 2 and n >= 0.9 * corrections.total() else None),
        where=where,
    )


def _numbers(texts: Sequence[str | None]) -> np.ndarray:
    def number(text: str | None) -> float:
        try:
            return float(text or "nan")
        except ValueError:
            return np.nan

    return np.array([number(each) for each in texts])


def _grouped(answers: Sequence[Answer], by: Callable[[Answer], str | None]) -> dict[str, list[Answer]]:
    groups = defaultdict(list)
    for each in answers:
        if (name := by(each)) is not None:
            groups[name].append(each)
    return groups
