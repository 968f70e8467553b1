"""A monitor's settings, and how they turn the signals into a verdict."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dq_plugin.db.errors import SettingError
from dq_plugin.monitoring.alerts import DRIFT, ERROR, GRU
from dq_plugin.monitoring.grid import Floats
from dq_plugin.monitoring.judge import Judged, Strictness
from dq_plugin.monitoring.plan import Plan

_CHOICES = {"rule": ("quiet", "paper"), "combine": ("or", "and", "baseline", "vote"), "votes": (1, 2, 3, 4)}


@dataclass(frozen=True)
class Rules:
    """The settings of `Monitor` that scoring reads."""

    rule: str
    combine: str
    votes: int
    min_change: float
    counts: bool
    late: int

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                self._refuse(name, f"one of {', '.join(map(str, choices))}")
        if not (isinstance(self.min_change, Real) and 0 <= self.min_change < np.inf):
            self._refuse("min_change", "a number of 0 or more")
        if not (isinstance(self.late, Integral) and self.late >= 1):
            self._refuse("late", "a whole number of 1 or more")
        if self.counts not in (True, False):
            self._refuse("counts", "true or false")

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
        least = 0 if self.counts else -np.inf
        return {
            "expected": np.maximum(expected, least),
            "lower": np.maximum(plan.restore(judged.expected - judged.margin), least),
            "upper": np.maximum(plan.restore(judged.expected + judged.margin), least),
            "votes": np.where(np.isnan(vote), np.nan, (ratios[:, GRU:] > 1).sum(axis=1)),
            "score": np.min(halves, axis=0) if self.combine == "and" else np.max(halves, axis=0),
            "is_high": np.where(ratios[:, DRIFT] > ratios[:, ERROR], changes[:, DRIFT], changes[:, ERROR])
            > 0,
        }

    def _refuse(self, name: str, wanted: str) -> None:
        raise SettingError(f"{name} must be {wanted}, not {getattr(self, name)!r}.")
