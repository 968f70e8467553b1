"""Draw the manager's view: open, confirmed and cleared rows, and the money in the open ones."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate

from dq_plugin.db.wording import counted
from dq_plugin.reporting.charts import Axis, Card, Figures, Plot, figure
from dq_plugin.reporting.privacy import Privacy
from dq_plugin.reporting.review_queries import Money, Tally

_STATES = {"open": "warn", "confirmed": "bad", "cleared": "good"}
_MOST_LABELS = 5
_LEAST_SLOTS = 4
_GAP = 0.12


def over_time(tallies: Sequence[Tally], note: str) -> Card:
    """A stacked column for each day."""
    every = math.ceil(len(tallies) / _MOST_LABELS)
    labels = {
        i + 0.5: f"{x.day:%b %d}" if x.day else "at first"
        for i, x in enumerate(tallies)
        if (len(tallies) - 1 - i) % every == 0
    }
    # Rows are whole, so the axis must be long enough for steps of 1.
    y = Axis.covering("Rows", [0, 5, *(sum(x[1:]) for x in tallies)])
    plot = Plot(Axis("", 0, max(len(tallies), _LEAST_SLOTS), labels), y)
    stacks = [list(accumulate(each[1:], initial=0)) for each in tallies]
    for level, (state, style) in enumerate(_STATES.items()):
        boxes = [(i + _GAP, i + 1 - _GAP, x[level], x[level + 1]) for i, x in enumerate(stacks)]
        plot.boxes(boxes, style, f"{getattr(tallies[-1], state):,} {state}")
    return Card("Review over time", note, plot)


def by_check(latest: Mapping[str, Tally], money: Mapping[str, Money | None], privacy: Privacy) -> Card:
    rows = []
    for check, tally in sorted(latest.items(), key=lambda each: -each[1].open):
        found = money[check]
        total = "" if found is None else f"{found.column} {amount(found, privacy)}"
        total += (
            f" in {found.n:,} rows" if found and privacy.may_sum(found.n) and found.n < tally.open else ""
        )
        if found and found.placeholders:
            total += f", without {counted(found.placeholders, 'placeholder')}"
        rows.append([check, *(f"{n:,}" for n in tally[1:]), total or "\N{EN DASH}"])
    note = "Money is the sum of the named column. A row can fail several checks, so the sums do not add up."
    return Card("By check", note, Figures(("Check", "Open", "Confirmed", "Cleared", "Money open"), rows))


def amount(money: Money, privacy: Privacy) -> str:
    return figure(money.total, ",.0f") if privacy.may_sum(money.n) else "(too few rows to show)"
