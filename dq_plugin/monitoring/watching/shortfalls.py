"""Find a loss of rows that lasts or comes back each week, though no single batch of it is far out.

A forecast follows such a loss within a few batches. So the last few are taken together, flagged or not, and
held against the accepted ones before them.
"""

from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import NDArray

from dq_plugin.monitoring.calendars import Floats
from dq_plugin.monitoring.forecast import LEVEL_POINTS, errors
from dq_plugin.monitoring.watching.drifting import DEVIATIONS, median, robust_spread, theil_sen
from dq_plugin.monitoring.watching.judging import FEWEST_BATCHES, OF_MEDIAN, WINDOW, Change, Occasion
from dq_plugin.monitoring.watching.metrics import RATIO_MATTERS

_WEEKS = 3
"""The fewest of which a median outvotes one."""
_MATTERS = np.log(RATIO_MATTERS)


def judge_shortfall(
    change: Change, counts: Mapping[int, int], flagged: Collection[int], occasion: Occasion
) -> None:
    """Flag the rows of a batch that is as short as the last ones, and clear those that have come back.

    Args:
        counts: The rows by position, up to the judged batch.
    """
    times, rows = np.array(list(counts.items())).T
    added = np.array([occasion.effects.get(x, 0) for x in counts]) - occasion.slope * times
    values, is_flagged = np.log1p(rows) - added, np.isin(times, list(flagged))
    if len(before := np.flatnonzero(~is_flagged[:-LEVEL_POINTS])[-WINDOW:]) < LEVEL_POINTS:
        return
    earlier = values[before]
    if change.is_flagged and (change.value or 0) > (change.expected or 0):
        change.is_flagged = bool(values[-1] > median(earlier) + _MATTERS)
        return
    # A fall that was under way may go on. If it goes too far, it is a drift.
    rest = values - min(theil_sen(times[before], earlier), 0) * times
    levels = rest if robust_spread(rest[before]) < robust_spread(earlier) / 2 else values
    spread = max(robust_spread(levels[before]), _noise(rows[-LEVEL_POINTS:]))
    own = _shortfall(levels, is_flagged, LEVEL_POINTS, spread)
    cause = "Most of the last batches were short too"
    if not own and occasion.week:
        moves, is_alike = errors(values[:, None])[:, 0], (times[-1] - times) % occasion.week == 0
        is_alike[0] = False
        spread = max(robust_spread(moves[~is_flagged]), _noise(rows[is_alike]))
        own = _shortfall(moves[is_alike], is_flagged[is_alike], _WEEKS, spread)
        cause = "It was short at this time of the last weeks too"
    if own and not change.is_flagged:
        change.is_flagged, change.cause = True, cause
        change.expected = float(np.expm1(np.log1p(rows[-1]) + own[0]))
        change.low, change.high = (change.expected * float(np.exp(x * own[1])) for x in (-1, 1))


def _shortfall(
    values: Floats, is_flagged: NDArray[np.bool_], length: int, spread: float
) -> tuple[float, float] | None:
    """If the last `length` values are low, and so is the very last: by how much it is, and may be."""
    earlier = values[:-length][~is_flagged[:-length]][-WINDOW:]
    if len(earlier) < FEWEST_BATCHES:
        return None
    usual = median(earlier)
    gap, own = usual - median(values[-length:]), usual - values[-1]
    spread = max(spread, robust_spread(earlier))
    chance = DEVIATIONS * spread * np.sqrt(OF_MEDIAN * (1 / length + 1 / len(earlier)))
    # A loss that is known needs half the evidence, or noise would let it into the baseline bit by bit.
    reach = max(_MATTERS, chance) / (2 if is_flagged[-length:-1].mean() >= 1 / 2 else 1)
    return (own, gap / 2) if gap > reach and own > gap / 2 else None


def _noise(rows: Floats) -> float:
    """The deviation that chance alone gives the logarithm of such a count."""
    return float(1 / np.sqrt(1 + median(rows)))
