"""A monitor's settings, and how they turn the signals into a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dq_plugin.monitoring.calendars import Floats
from dq_plugin.monitoring.published.alerts import DRIFT, ERROR, GRU
from dq_plugin.monitoring.published.judge import Judged, Strictness
from dq_plugin.monitoring.published.plan import Plan


@dataclass(frozen=True)
class Scoring:
    """The settings of `Monitor` that scoring reads."""

    rule: str
    combine: str
    votes: int
    min_change: float
    counts: bool

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        combine, votes = settings["combine"] or "or", settings["votes"] or 2
        return cls(settings["rule"], combine, votes, settings["min_change"], settings["counts"])

    @property
    def strictness(self) -> Strictness:
        return Strictness(self.rule == "paper", self.combine == "or")

    def verdicts(self, plan: Plan, values: Floats, usual: Floats, judged: Judged) -> dict[str, NDArray[Any]]:
        """The stored columns for some points, on the values' own scale. NaN stands for no verdict."""
        expected, usual = plan.restore(judged.expected), plan.restore(usual)
        floor = np.maximum(self.min_change, 1e-9 * np.maximum(np.abs(expected), plan.size) + 1e-300)
        changes = np.repeat((values - expected)[:, None], judged.ratios.shape[1], axis=1)
        changes[:, DRIFT] = values - usual
        ratios = np.minimum(judged.ratios, np.minimum(np.abs(changes), 1e6 * floor[:, None]) / floor[:, None])
        baseline, vote = ratios[:, :GRU].max(axis=1), np.sort(ratios[:, GRU:], axis=1)[:, -int(self.votes)]
        halves = {"baseline": [baseline], "vote": [vote]}.get(self.combine, [baseline, vote])
        change = np.where(ratios[:, DRIFT] > ratios[:, ERROR], changes[:, DRIFT], changes[:, ERROR])
        least = 0 if self.counts else -np.inf
        return {
            "expected": np.maximum(expected, least),
            "lower": np.maximum(plan.restore(judged.expected - judged.margin), least),
            "upper": np.maximum(plan.restore(judged.expected + judged.margin), least),
            "votes": np.where(np.isnan(vote), np.nan, (ratios[:, GRU:] > 1).sum(axis=1)),
            "score": np.min(halves, axis=0) if self.combine == "and" else np.max(halves, axis=0),
            "is_high": change > 0,
        }
