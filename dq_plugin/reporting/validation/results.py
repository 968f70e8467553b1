"""A test's result, the limits that decide it, and the chapter that holds it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from dq_plugin.reporting.charts import Card, Marked, figure

Status = Literal["pass", "attention", "fail", "not tested"]
TONES: dict[Status, str] = {"fail": "bad", "attention": "warn", "pass": "good", "not tested": "second"}

Cell = str | Marked

ATTENTION_P, FAIL_P = 0.05, 0.01
"""The customary amber and red lights of a backtest."""
ENOUGH = 20
"""With fewer bads, or goods, a test of ranking has next to no power, and its normal approximation is poor."""
MATERIAL_FALL = 0.05
"""In AUC, which is ten points of Gini. A sound model loses a few points from its flattering development
figure, and a large sample puts any such loss beyond chance."""


@dataclass(frozen=True)
class Result:
    test: str
    status: Status
    text: str


@dataclass
class Chapter:
    """`about` says what was measured, on which rows, and how."""

    title: str
    about: str = ""
    results: list[Result] = field(default_factory=list)
    cards: list[Card] = field(default_factory=list)


def status(p_value: float) -> Status:
    return "fail" if p_value < FAIL_P else "attention" if p_value < ATTENTION_P else "pass"


def by_p_values(test: str, p_values: Sequence[float], holds: str, breaks: str, evidence: str) -> Result:
    """The finding of the worst of some tests, which is one of two, and then the figures behind it."""
    p_value = adjusted(p_values)
    found, p = status(p_value), "adjusted " * (len(p_values) > 1) + p_is(p_value)
    return Result(test, found, f"{holds if found == 'pass' else breaks}: {evidence} ({p}).")


def doubted(results: Iterable[Result], doubt: str | None) -> list[Result]:
    """Rows that may have shaped a model flatter it. So a failure on them stands, but a pass does not."""
    return [
        replace(x, status="attention", text=f"{x.text} {doubt}") if doubt and x.status == "pass" else x
        for x in results
    ]


def fall_status(p_value: float, fall: float) -> Status:
    """A fall in AUC fails only if it is both beyond chance and material."""
    return "attention" if status(p_value) == "fail" and fall < MATERIAL_FALL else status(p_value)


def adjusted(p_values: Sequence[float]) -> float:
    """The p-value of the worst of several tests, by Bonferroni's correction."""
    return min(1, min(p_values) * len(p_values))


def p_is(p_value: float) -> str:
    return ("p\xa0" if p_value < 0.001 else "p\xa0=\xa0") + p_cell(p_value)


def p_cell(p_value: float | None) -> str:
    if p_value is None or p_value < 0.001:
        return figure(None, "") if p_value is None else "<\xa00.001"
    # Rounded down where rounding would take it across a limit.
    return f"{p_value:.3f}" if status(round(p_value, 3)) == status(p_value) else f"{p_value - 0.0005:.3f}"


def lit(p_value: float | None, fall: float = MATERIAL_FALL) -> Cell:
    """A table's cell, which stands out unless it passes."""
    if p_value is None or status(p_value) == "pass":
        return p_cell(p_value)
    return Marked(p_cell(p_value), TONES[fall_status(p_value, fall)])


def percent(share: float | None) -> str:
    """With enough digits for the probabilities of the best grades."""
    return figure(share, ".1%" if not share or share >= 0.0995 else ".2%" if share >= 0.000995 else ".3%")


def rate(part: int, whole: int) -> str:
    return percent(part / whole if whole else None)
