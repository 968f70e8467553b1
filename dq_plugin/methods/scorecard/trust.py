"""Which bins have enough rows for their own bad rate to be believed.

A bin that is too small earns no credit, since a few lucky rows would pass every applicant who is like them.
Size is judged by the rows themselves: a heavy weight makes a row matter more, but not less lucky.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from dq_plugin.methods.scorecard.partition import Floats

TALLY = ("goods", "bads", "good_rows", "bad_rows", "squared_weights")
"""What is counted in each prebin, along an array's last axis. The first two are weighted."""

FEWEST_ROWS = 20
"""Fewer rows tell little at any bad rate."""

_LEAST_EXPECTED = 7
"""Rows of the rarer outcome that a bin should expect. Luck then leaves it with none once in 1,000 times."""

_AMPLE_SHARE = 0.05
"""The customary smallest bin. It is enough in a table of totals, whose few rows stand for many each."""


class Trust:
    """`least` rows make a bin large enough. `rate` is the weighted bad rate of all the rows."""

    def __init__(self, tally: Floats) -> None:
        goods, bads, good_rows, bad_rows, _ = tally.sum(axis=0)
        rows = good_rows + bad_rows
        expecting = _LEAST_EXPECTED * rows / max(min(good_rows, bad_rows), 1)
        # Even a tiny table must be able to have bins.
        least = min(max(expecting, FEWEST_ROWS), rows / 4)
        self.least = min(least, max(least * rows / (goods + bads), _AMPLE_SHARE * rows))
        self.rate = bads / (goods + bads)

    def is_large(self, tally: Floats) -> NDArray[np.bool_]:
        """Nor may a few rows hold most of the weight: Kish's effective size must be half of `least`."""
        goods, bads, good_rows, bad_rows, squares = np.moveaxis(tally, -1, 0)
        has_rows = good_rows + bad_rows >= self.least * (1 - 1e-9)
        return np.asarray(has_rows & ((goods + bads) ** 2 >= squares * self.least / 2))

    def is_risky(self, tally: Floats) -> NDArray[np.bool_]:
        """Whether the bad rate is above average."""
        return np.asarray(tally[..., 1] > self.rate * (tally[..., 0] + tally[..., 1]))

    def is_surely_risky(self, tally: Floats, level: float) -> NDArray[np.bool_]:
        """Whether it is so beyond chance, by a one-sided binomial test at this level."""
        goods, bads, good_rows, bad_rows, _ = tally.T
        rows = good_rows + bad_rows
        as_rows = np.round(rows * bads / np.where(rows > 0, goods + bads, 1))
        return np.asarray(binom.sf(as_rows - 1, rows, self.rate) < level)
