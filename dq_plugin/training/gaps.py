"""Pair a table's dates, so that a model learns from the gaps between them and never from the calendar.

Each date is measured from one other, so there are fewer gaps than dates. Any other gap is a sum of these.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dq_plugin.graph.signature import SECONDS, Gap, Input, Unit
from dq_plugin.training.data import TrainingData

_SAMPLE_ROWS, _SAMPLE_CELLS = 20_000, 2_000_000
_CANDIDATES = 8
"""A date is tried against the first one and so many that lie nearest in time, so the work stays linear."""
_LEAST_ROWS = 10
"""Fewer rows with both dates do not show what gap is usual."""
_LEAST_MOVEMENT = 0.01
"""A date that varies by less than this share of the gap, such as the time of a load, all but stands still.
The gap from it would be the other date's place in the calendar."""

_Seconds = NDArray[np.float64]


def pair_dates(data: TrainingData, dates: Sequence[Input], births: Collection[str]) -> dict[str, Input]:
    """By name, the dates that have a partner, each with its gap.

    A date's partner is the one that it follows most closely. A date of birth gives the age in whole years at
    the first date that varies, since a finer age would tell the date itself.
    """
    if len(dates) < 2:
        return {}
    sample = data.sample(min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(dates)), inputs=dates)
    seconds = {column: sample[column.name].to_numpy() for column in dates}
    # The fullest come first, or a date that is seldom given would leave the gaps of others missing.
    filled = {column: np.count_nonzero(~np.isnan(values)) for column, values in seconds.items()}
    usable = sorted((x for x in dates if filled[x] >= _LEAST_ROWS), key=lambda x: -filled[x])
    events = [column for column in usable if column.name not in births]
    moving = [column for column in events if _spread(seconds[column])]
    middles = np.array([np.nanmedian(seconds[column]) for column in moving])

    paired = {}
    for i, column in enumerate(moving[1:], 1):
        nearest = np.argsort(abs(middles[:i] - middles[i]), kind="stable")[:_CANDIDATES]
        others = [moving[j] for j in sorted({0, *nearest})]
        spreads = {other: _gap_spread(seconds[column], seconds[other]) for other in others}
        other = min(spreads, key=spreads.__getitem__)
        if np.isfinite(spreads[other]):
            gaps = _given(seconds[column] - seconds[other])
            unit = "day" if "DATE" in (column.type, other.type) else _unit(gaps)
            is_earlier = bool(np.median(gaps) < 0)
            paired[column.name] = replace(column, gap=Gap(other.name, other.type, unit, is_earlier))
    for column in (column for column in usable if column.name in births and events):
        other = (moving or events)[0]
        paired[column.name] = replace(column, gap=Gap(other.name, other.type, "year", is_earlier=True))
    return paired


def _given(values: _Seconds) -> _Seconds:
    return values[~np.isnan(values)]


def _spread(values: _Seconds) -> float:
    """The range of the middle nine tenths, which wrong dates do not stretch."""
    return float(np.ptp(np.nanquantile(values, [0.05, 0.95], method="nearest")))


def _gap_spread(first: _Seconds, second: _Seconds) -> float:
    """How much the gap between two dates varies. It is infinite if there is no gap to learn from."""
    gaps = _given(first - second)
    if len(gaps) < _LEAST_ROWS:
        return np.inf
    spread = _spread(gaps)
    return spread if min(_spread(first), _spread(second)) > _LEAST_MOVEMENT * spread else np.inf


def _unit(gaps: _Seconds) -> Unit:
    """The largest unit of which the longer gaps have two or more. Gaps of whole days are in days."""
    if not (gaps % SECONDS["day"]).any():
        return "day"
    size = np.quantile(abs(gaps), 0.9)
    return "day" if size >= 2 * SECONDS["day"] else "hour" if size >= 2 * SECONDS["hour"] else "minute"
