"""Join ordered prebins into the best bins that follow a trend.

The bins maximise a log likelihood less a price for each bin. Dynamic programming finds that maximum
exactly: a state is the last bin and the way that the bad rate is heading.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

Floats = NDArray[np.float64]

SHAPES = {
    "auto": ("ascending", "descending", "peak", "valley"),
    "monotonic": ("ascending", "descending"),
    "ascending": ("ascending",),
    "descending": ("descending",),
    "peak": ("ascending", "descending", "peak"),
    "valley": ("ascending", "descending", "valley"),
    "none": ("none",),
}
"""The shapes that each trend allows. A peak or valley may lie at either end."""

_HEADING = {"ascending": 1, "descending": -1, "peak": -1, "valley": 1, "none": 0}
_TURNS_FROM = {"peak": "ascending", "valley": "descending"}

BIN_PRICE = 0.1
"""In log likelihood. It is low, as the trend already keeps most noise out."""

FREE_BIN_PRICE = 3.0
"""The price where no trend does so."""

TURN_PRICE = 3.0
"""A turn costs this times `1 + ln(1 / share of its bin)`, as chance offers many narrow spikes to turn at."""


@dataclass(frozen=True)
class Limits:
    """At most `most` bins that follow `trend`, each of at least `smallest` rows unless there is just one."""

    trend: str
    smallest: float
    most: int


@dataclass(frozen=True)
class Partition:
    """`starts` has the first prebin of each bin."""

    shape: str | None
    starts: list[int]


def log_likelihood(goods: Floats, bads: Floats) -> Floats:
    """Of each bin's outcomes, at its own bad rate."""
    result: Floats = xlogy(goods, goods) + xlogy(bads, bads) - xlogy(goods + bads, goods + bads)
    return result


def run_sums(prebins: Floats) -> Floats:
    """Entry [i, j] is the sum of the prebins from i up to j, and 0 unless i < j. Any earlier axes stay."""
    running = np.insert(prebins.cumsum(axis=-1, dtype=np.float64), 0, 0.0, axis=-1)
    sums: Floats = np.triu(running[..., None, :] - running[..., None])
    return sums


def partition(
    counts: Floats, limits: Limits, fit: Floats | None = None, credible: NDArray[np.bool_] | bool = True
) -> Partition:
    """The best bins for prebins of goods and bads, among the `credible` runs.

    `fit` gives each run's log likelihood, if not its own.
    """
    goods, bads = run_sums(counts.T)
    size = goods + bads
    allowed = (size >= limits.smallest * (1 - 1e-9)) & (size > 0) & credible
    allowed[0, -1] = True
    fit = np.where(allowed, log_likelihood(goods, bads) if fit is None else fit, -np.inf)
    size[size == 0] = 1
    # One who asks for a peak expects a turn, and is charged only for its narrowness.
    turn = TURN_PRICE * ((limits.trend == "auto") + np.log(size[0, -1] / size))

    price = FREE_BIN_PRICE if limits.trend == "none" else BIN_PRICE
    while len((best := _best(fit - price, bads / size, turn, SHAPES[limits.trend])).starts) > limits.most:
        price *= max(1.3, (len(best.starts) / limits.most) ** 2.5)
    return best


def follows(rates: Floats, trend: str) -> bool:
    """Whether bad rates have a shape that the trend allows. Equal neighbours break none."""
    moves = np.sign(np.diff(rates))
    moves = moves[moves != 0]
    headings = moves[np.diff(moves, prepend=0) != 0].tolist()
    shapes = {(1,): "ascending", (-1,): "descending", (1, -1): "peak", (-1, 1): "valley"}
    return trend == "none" or not headings or shapes.get(tuple(headings)) in SHAPES[trend]


def _best(worth: Floats, rate: Floats, turn: Floats, shapes: tuple[str, ...]) -> Partition:
    prebins = len(worth) - 1
    headings = np.array([_HEADING[shape] for shape in shapes])
    earlier = np.array([shapes.index(_TURNS_FROM.get(shape, shape)) for shape in shapes])
    # [shape, i, j]: the best total of bins that end with the prebins from i up to j.
    total = np.full((len(shapes), *worth.shape), -np.inf)
    total[earlier, 0] = worth[0]

    def reached(i: int) -> Floats:
        """[shape, k]: the best total of bins that end with [k, i), turning there if that is better."""
        best: Floats = np.maximum(total[:, :i, i], total[earlier, :i, i] - turn[:i, i])
        return best

    # With the earlier bins in order of bad rate, those that a bin may follow are a prefix or a suffix.
    lower, higher = np.full((2, len(shapes), prebins + 1), -np.inf)
    for i in range(1, prebins):
        order = rate[:i, i].argsort()
        totals, rates, following = reached(i)[:, order], rate[order, i], rate[i, i + 1 :]
        np.maximum.accumulate(totals, axis=1, out=lower[:, 1 : i + 1])
        np.maximum.accumulate(totals[:, ::-1], axis=1, out=higher[:, 1 : i + 1])
        rising = lower[:, rates.searchsorted(following) if headings.any() else [i]]
        falling = higher[:, i - rates.searchsorted(following, "right")]
        total[:, i, i + 1 :] = np.where(headings[:, None] < 0, falling, rising) + worth[i, i + 1 :]

    last, start = map(int, np.unravel_index(total[:, :, prebins].argmax(), total.shape[:2]))
    shape, starts, end = last, [start], prebins
    while start:
        fits = np.sign(rate[start, end] - rate[:start, start]) * headings[shape] >= abs(headings[shape])
        start, end = int(np.where(fits, reached(start)[shape], -np.inf).argmax()), start
        if total[shape, start, end] < total[earlier[shape], start, end] - turn[start, end]:
            shape = earlier[shape]
        starts.append(start)
    return Partition(shapes[last], starts[::-1])
