"""Where a number may be cut, and how an edge is written."""

from decimal import ROUND_FLOOR, Decimal

import numpy as np

from dq_plugin.methods.scorecard.partition import Floats
from dq_plugin.signature import Input

CELLS = 64
"""The candidate intervals that bins are joined from."""


def stored(column: Input, number: float) -> float:
    """A number as the column would hold it. A FLOAT's 0.7 is below a DOUBLE's, yet must start `[0.7, 1)`."""
    return float(np.float32(number)) if column.type == "FLOAT" else number


def written(column: Input, number: float) -> str:
    """The shortest text that the column reads back as this very number."""
    return str(np.float32(number) if column.type == "FLOAT" else float(number) + 0.0).removesuffix(".0")


def candidate_cuts(column: Input, values: Floats, weights: Floats) -> list[float]:
    """Round numbers that part finite values into cells of about equal weight."""
    distinct, positions = np.unique(values, return_inverse=True)
    starts = np.arange(1, len(distinct))
    if len(distinct) > CELLS:
        mass = np.bincount(positions, weights)
        # By the middle of its mass, a very common value gets a cell to itself.
        starts = starts[np.diff(np.floor(CELLS * (mass.cumsum() - mass / 2) / mass.sum())) > 0]
    return [_roundest(column, distinct[i - 1], distinct[i]) for i in starts]


def _roundest(column: Input, low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and at most `high`."""
    if low < 0 <= high:
        return 0.0
    top = Decimal(written(column, high))
    for digits in range(len(top.as_tuple().digits)):
        step = Decimal(1).scaleb(top.adjusted() - digits)
        cut = stored(column, float(top.quantize(step, ROUND_FLOOR)))
        if low < cut <= high:
            return cut
    return float(high)
