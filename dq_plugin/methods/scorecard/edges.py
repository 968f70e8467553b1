"""Where a number may be cut, and how an edge is written."""

from collections.abc import Sequence
from decimal import ROUND_FLOOR, Decimal

import numpy as np

from dq_plugin.graph.signature import Input
from dq_plugin.methods.scorecard.partition import Floats

PREBINS = 100
"""The candidate intervals that bins are joined from."""


def written(column: Input, number: float) -> str:
    """The shortest text that the column reads back as this very number."""
    return str(typed(column, number)).removesuffix(".0")


def rounded(column: Input, cuts: Sequence[float], distinct: Floats, mass: Floats) -> list[float]:
    """Round numbers that part these rising values, each with its weight, nearly as the cuts do."""
    starts = np.searchsorted(distinct, cuts)
    # To reach a rounder number a cut may pass a few rows, but it stays right beside a common value.
    slack = 0.4 * mass.sum() / PREBINS * (len(mass) > PREBINS)
    slack = np.where(np.maximum(mass[starts - 1], mass[starts]) < slack, slack, 0)
    running = mass.cumsum()
    lows = np.minimum(np.searchsorted(running, running[starts - 1] - slack), starts - 1)
    highs = np.clip(np.searchsorted(running, running[starts - 1] + slack, "right"), starts, len(mass) - 1)
    return sorted({_roundest(column, *ends) for ends in zip(distinct[lows], distinct[highs], strict=True)})


def typed(column: Input, number: float) -> np.float32 | float:
    """A number as the column would hold it. A FLOAT's 0.7 is below a DOUBLE's, yet must start `[0.7, 1)`."""
    is_single = column.type == "FLOAT" and abs(number) <= float(np.finfo(np.float32).max)
    return np.float32(number + 0.0) if is_single else float(number) + 0.0


def _roundest(column: Input, low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and at most `high`."""
    if low < 0 <= high:
        return 0.0
    top = Decimal(written(column, high))
    for digits in range(len(top.as_tuple().digits)):
        step = Decimal(1).scaleb(top.adjusted() - digits)
        cut = float(typed(column, float(top.quantize(step, ROUND_FLOOR))))
        if low < cut <= high:
            return cut
    return float(high)
