"""What reviewers' answers teach about the rules: each one's confidence is updated as a Beta posterior."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from dq_plugin.db.quoting import literal
from dq_plugin.scanning.answers import LEARNED, Answer
from dq_plugin.scanning.kinds.shapes import pattern, shape
from dq_plugin.scanning.rules import Rule

_PRIOR_ANSWERS = 4
"""A rule's own confidence counts as so many answers, so it takes three or four to overrule it."""
_OF_ITS_KIND = 0.25
"""What an answer about another rule of its kind counts. Together they count as one answer at most."""
_GRADED = 0.7
"""The prior of a rule whose confidence differs from cell to cell."""


def posterior(prior: float, weight: float, answers: Sequence[Answer]) -> float:
    return (prior * weight + sum(each.wrong for each in answers)) / (weight + len(answers))


def grouped(answers: Sequence[Answer], by: Callable[[Answer], str | None]) -> dict[str, list[Answer]]:
    groups = defaultdict(list)
    for each in answers:
        if (name := by(each)) is not None:
            groups[name].append(each)
    return groups


def reweigh(rules: Sequence[Rule], answers: Sequence[Answer]) -> None:
    """Move each rule's confidence towards the share of its findings that were real."""
    by_kind = grouped(answers, lambda each: each.kind)
    for rule in rules:
        if rule.kind == LEARNED or not (alike := by_kind.get(rule.kind)):
            continue
        # Both rows of a duplicate are listed, and a reviewer who confirms the copy clears the original.
        if not rule.suspects and any(each.wrong for each in alike):
            alike = [each for each in alike if each.wrong]
        own, others = ([x for x in alike if (x.rule == rule.name) == is_own] for is_own in (True, False))
        prior = _GRADED if isinstance(rule.confidence, str) else rule.confidence
        pooled = posterior(prior, _PRIOR_ANSWERS * max(1 / _OF_ITS_KIND, len(others)), others)
        if len(rule.columns) == 1 and (column := rule.columns[0]).holds_text and column.family == "text":
            # Valid codes of one shape say little of misfits of another, so each shape counts as one answer.
            shapes = grouped(own, lambda each: each.value and shape(each.value))
            wrong = sum(posterior(0, 0, each) for each in shapes.values())
            overall = (pooled * _PRIOR_ANSWERS + wrong) / (_PRIOR_ANSWERS + len(shapes))
            cases = " ".join(
                f"WHEN regexp_full_match({column.text}, {literal(pattern([form]))}) "
                f"THEN {_moved(rule, prior, posterior(overall, 1, each))}"
                for form, each in shapes.items()
            )
            if cases:
                rule.confidence = f"CASE {cases} ELSE {_moved(rule, prior, overall)} END"
                continue
        rule.confidence = _moved(rule, prior, posterior(pooled, _PRIOR_ANSWERS, own))


def _moved(rule: Rule, prior: float, after: float) -> str:
    """SQL for the rule's confidence, with its odds changed as from `prior` to `after`."""
    if not isinstance(rule.confidence, str):
        return literal(round(after, 3))
    ratio = literal(round(after / (1 - after) * (1 - prior) / prior, 4))
    return f"{ratio} * ({rule.sure}) / (({ratio} - 1) * ({rule.sure}) + 1)"
