"""Join ordered cells into the best bins that follow a trend.

The bins maximise the binomial log likelihood less a price for each bin. Dynamic programming finds that
maximum exactly: a state is the last bin, as the trend ties each bin only to the one before it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

Floats = NDArray[np.float64]

DIRECTIONS = {"ascending": (1,), "descending": (-1,), "peak": (1, -1), "valley": (-1, 1), "none": (0,)}
"""How the bad rate moves in each stretch of a trend. A peak or valley may lack either stretch."""

BIN_PRICE = 0.5
"""In log likelihood. It is low, as the trend already keeps most noise out."""

FREE_BIN_PRICE = 3.0
"""The price where no trend does so."""

TURN_PRICE = 3.0
"""What a peak or valley must gain over the best monotonic bins: a likelihood ratio of 20."""


@dataclass(frozen=True)
class Partition:
    """`starts` has the first cell of each bin, and `worth` is what the bins maximise."""

    trend: str
    starts: list[int]
    worth: float


def log_likelihood(goods: Floats, bads: Floats) -> Floats:
    """Of each bin's outcomes, at its own bad rate."""
    result: Floats = xlogy(goods, goods) + xlogy(bads, bads) - xlogy(goods + bads, goods + bads)
    return result


def partition(goods: Floats, bads: Floats, trend: str, smallest: float, most: int) -> Partition:
    """At most `most` bins, each of at least `smallest` rows unless there is just one."""
    if trend not in ("auto", "monotonic"):
        return _within_count(goods, bads, trend, smallest, most)

    def best(*trends: str) -> Partition:
        return max((partition(goods, bads, each, smallest, most) for each in trends), key=lambda p: p.worth)

    straight = best("ascending", "descending")
    if trend == "monotonic":
        return straight
    turning = best("peak", "valley")
    return turning if turning.worth > straight.worth + TURN_PRICE else straight


def follows(rates: Floats, trend: str) -> bool:
    """Whether bad rates follow a trend. Equal neighbours break none."""
    if trend == "monotonic":
        return follows(rates, "ascending") or follows(rates, "descending")
    moves = np.sign(np.diff(rates))
    for direction in DIRECTIONS[trend]:
        against = np.flatnonzero(moves * direction < 0)
        if not len(against):
            return True
        moves = moves[against[0] :]
    return False


def _within_count(goods: Floats, bads: Floats, trend: str, smallest: float, most: int) -> Partition:
    """Raise the price of a bin until few enough are worth it."""
    # Entry [i, j] is for a bin of the cells from i up to j.
    good, bad = (np.maximum(x - x[:, None], 0) for x in (np.r_[0, goods.cumsum()], np.r_[0, bads.cumsum()]))
    size = good + bad
    rate = bad / np.where(size > 0, size, 1)
    allowed = (size >= smallest * (1 - 1e-9)) & (size > 0)
    allowed[0, -1] = True
    fit = np.where(allowed, log_likelihood(good, bad), -np.inf)

    base = price = FREE_BIN_PRICE if trend == "none" else BIN_PRICE
    while len(starts := _best_path(fit - price, rate, DIRECTIONS[trend])) > most:
        price *= max(1.25, (len(starts) / most) ** 2)
    return Partition(trend, starts, float(fit[starts, [*starts[1:], len(goods)]].sum() - base * len(starts)))


def _best_path(worth: Floats, rate: Floats, directions: tuple[int, ...]) -> list[int]:
    cells = len(worth) - 1
    # [stretch, i, j]: the best total of bins that end with [i, j), and which bin came before that one.
    total = np.full((len(directions), *worth.shape), -np.inf)
    total[:, 0] = worth[0]
    before = np.zeros(total.shape, dtype=np.intp)
    signs = np.array(directions)[:, None, None]
    for i in range(1, cells):
        rise = rate[i, i + 1 :] - rate[:i, i, None]
        reached = np.maximum.accumulate(total[:, :i, i])
        options = np.where((signs * rise > 0) | (signs == 0), reached[:, :, None], -np.inf)
        before[:, i, i + 1 :] = options.argmax(axis=1)
        total[:, i, i + 1 :] = options.max(axis=1) + worth[i, i + 1 :]

    stretch, start = map(int, np.unravel_index(total[:, :, cells].argmax(), total.shape[:2]))
    starts, end = [start], cells
    while start:
        start, end = int(before[stretch, start, end]), start
        stretch = int(total[: stretch + 1, start, end].argmax())
        starts.append(start)
    return starts[::-1]
