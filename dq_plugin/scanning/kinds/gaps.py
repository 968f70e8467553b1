"""The time between two dates, such as a length of stay, is far outside its usual range."""

from collections.abc import Iterator

import numpy as np

from dq_plugin.graph.signature import DAY
from dq_plugin.scanning.pairs import close_pairs
from dq_plugin.scanning.rules import Rule, Suspect, sentence
from dq_plugin.scanning.table import Table
from dq_plugin.scanning.tails import fences, rounded

_CONFIDENCE = 0.8
_TIED = 0.5
"""Two dates belong together if the gap varies less than this share of what either does."""
_SAME_DAY = 0.9
"""Dates that are mostly equal show no usual gap."""
_MOST_SHARE = 0.1
"""Twice what a sample's limit leaves out at most."""


def learn(table: Table) -> Iterator[Rule]:
    for pair in close_pairs(table.dates()):
        gaps = pair.values[1] - pair.values[0]
        if np.mean(gaps == 0) > _SAME_DAY or _spread(gaps) > _TIED * min(map(_spread, pair.values)):
            continue
        middle = float(np.median(gaps))
        low, high = (rounded(x.at, middle) for x in fences(gaps, table.unsampled))
        early, late = pair.sql
        days = f"({late} - {early})" if pair.by_day else f"(epoch({late} - {early}) / {DAY:.0f})"
        # Rows that are out of order are another kind's.
        tests = [f"{days} < {low:g}"] * bool(low > 0) + [f"{days} > {high:g}"] * bool(np.isfinite(high))
        if tests:
            first, second = pair.first, pair.second
            span = f"{f'{low:,g} to' if low > 0 else 'up to'} {high:,g}"
            usual = f"{np.quantile(gaps, 0.01):,.3g} to {np.quantile(gaps, 0.99):,.3g}"
            yield Rule(
                kind="gap",
                columns=[second, first],
                description=f"{second.name} is {span} days after {first.name}",
                problem=f"{second.name} is unusually far from {first.name}",
                note=sentence(
                    f"{{}} is {{}} days after {{}}; {usual} days are usual",
                    second,
                    days if pair.by_day else f"round({days}, 2)",
                    first,
                ),
                confidence=_CONFIDENCE,
                suspects=[Suspect(second), Suspect(first, weight=pair.stranger())],
                where=" OR ".join(tests),
                most_share=_MOST_SHARE,
                has_kinds=True,
            )


def _spread(values: np.ndarray) -> float:
    return float(np.subtract(*np.quantile(values, [0.9, 0.1])))
