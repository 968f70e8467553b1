"""Hold a batch against the baseline.

A change is flagged if it is far out against its history and its sampling noise, and large enough to matter.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

from dq_plugin.monitoring.calendars import Floats
from dq_plugin.monitoring.forecast import LEVEL_POINTS, errors, forecast
from dq_plugin.monitoring.limit import limit
from dq_plugin.monitoring.watching import metrics
from dq_plugin.monitoring.watching.columns import Column
from dq_plugin.monitoring.watching.measuring import WHOLE, Tallies, Tally
from dq_plugin.monitoring.watching.metrics import Reading
from dq_plugin.monitoring.watching.shares import share_bounds

FEWEST_BATCHES = 4
"""They give three errors, the fewest from which a limit means anything."""
WINDOW = 28
"""The baseline's batches: four of each weekday, or over two years of months."""
CHANCE = 0.01
"""At most this share of clean batches may be flagged through sampling noise, however wide the table is."""
LENIENCE = 4.0
"""A batch that may well differ must do so by this many times what matters: a level must more than double."""
_USUAL_DEVIATIONS = 1.645
"""Noise stays within so many in nine batches of ten: the share of errors that the limit starts from."""
_SIDES = np.array([[-1], [1]])
_MIXES = ("codes", "new codes", "shapes", "commonest", "stale")

Baseline = Mapping[str, Sequence[Tally]]
"""For each column, its accepted tallies, oldest first."""


@dataclass
class Change:
    """One metric of one batch, flagged or not.

    Attributes:
        column: None for the whole batch.
        low, high: The values between which nothing is flagged.
        subject: The value or shape that is counted. It may be rare, so only `notes` may pass it on.
        noise: The standard error of the value, on the scale on which it is judged.
    """

    column: str | None
    metric: str
    value: float | None
    expected: float | None = None
    low: float | None = None
    high: float | None = None
    is_flagged: bool = False
    note: str | None = None
    subject: str | None = field(default=None, repr=False)
    noise: float = field(default=0, repr=False)


@dataclass(frozen=True)
class Occasion:
    """What the calendar says of a batch.

    Attributes:
        seasons: How many batches earlier there was one like it.
        effects: What the calendar adds to the logarithm of the rows, by position.
        may_be_short, may_differ: Whether it may have few rows, and rows of another mix, as it may if it is
            unfinished, or falls on a holiday or the first weekend.
        is_timed: Whether positions count periods. If not, seasons count accepted batches.
    """

    seasons: Sequence[int] = (7,)
    effects: Mapping[int, float] = field(default_factory=dict)
    may_be_short: bool = False
    may_differ: bool = False
    is_timed: bool = False


def judge(
    columns: Mapping[str, Column], baseline: Baseline, batch: Tallies, occasion: Occasion
) -> list[Change]:
    """Every metric of the batch. Its tallies learn whether they would need an excuse to join the baseline."""
    found: list[tuple[list[Tally], str, Reading]] = []
    for name, tally in batch.items():
        tally.is_excused = False
        tallies = [*baseline.get(name, ()), tally]
        if name == WHOLE:
            found += [(tallies, name, each) for each in metrics.of_batch(tallies)]
        elif name in columns and len(tallies) > 1:
            found += [(tallies, name, each) for each in metrics.of_column(columns[name], tallies)]
    found = [each for each in found if np.isfinite(each[2].scaled[-1])]
    changes = [Change(name or None, x.metric, float(x.values[-1]), subject=x.subject) for _, name, x in found]
    ready = [i for i, (*_, x) in enumerate(found) if np.isfinite(x.scaled[:-1]).sum() >= FEWEST_BATCHES]
    if not ready:
        return changes

    # A column for each metric, with the judged batch in the last row.
    readings, histories = [found[i][2] for i in ready], [found[i][0] for i in ready]
    scaled, values, variances = (
        _aligned([getattr(x, y) for x in readings]) for y in ("scaled", "values", "variances")
    )
    is_plain = _aligned([[not x.is_excused for x in each] for each in histories])[:-1] == 1
    added = _aligned(
        [
            [occasion.effects.get(x.position, 0) for x in tallies]
            if reading.metric == "rows"
            else [0] * len(tallies)
            for reading, tallies in zip(readings, histories, strict=True)
        ]
    )
    scaled -= added
    centres, usual = forecast(scaled[:-1]), forecast(values[:-1])
    limits = _beyond_noise(np.where(is_plain, errors(scaled[:-1]), np.nan), variances[:-1])
    known = np.isfinite(scaled[:-1]).sum(axis=0).clip(1, LEVEL_POINTS)
    noise = np.sqrt(variances[-1] + forecast(variances[:-1]) / known)
    matters, is_share = np.array([x.matters for x in readings]), [x.is_share for x in readings]

    # Each metric gets an equal part of the chance, which it shares among the values that it picked from.
    deviations = np.array([NormalDist().inv_cdf(1 - CHANCE / len(readings) / x.tests) for x in readings])

    def bounds(centres: Floats, usual: Floats) -> Floats:
        shares = share_bounds(
            values[:-1], np.where(is_plain, 1 / variances[:-1], 0), usual, 1 / variances[-1], deviations
        )
        chance = np.where(is_share, shares, centres + _SIDES * deviations * noise)
        return np.asarray(centres + _SIDES * np.maximum(_SIDES * (chance - centres) + limits, matters))

    with np.errstate(all="ignore"):  # The figures that are no shares pass through, and are not used.
        low, high = bounds(centres, usual)
        for i, tallies in enumerate(histories):
            own = scaled[-len(tallies) :, i]
            tallies[-1].is_excused |= not low[i] <= own[-1] <= high[i]
            half = (centres[i] + low[i]) / 2, (centres[i] + high[i]) / 2
            for at in _precedents(tallies, occasion):
                if not half[0] <= own[at] <= half[1] and abs(own[-1] - own[at]) < abs(own[-1] - centres[i]):
                    centres[i], usual[i] = own[at], readings[i].values[at]
        low, high = bounds(centres, usual)

    for i, (change, reading) in enumerate(zip((changes[i] for i in ready), readings, strict=True)):
        down, up = _reaches(reading, np.array([centres[i] - low[i], high[i] - centres[i]]), occasion)
        change.low, change.expected, change.high = (
            reading.unscaled(centres[i] + added[-1, i] + x) for x in (-down, 0, up)
        )
        change.expected = float(usual[i]) if reading.is_share else change.expected
        change.is_flagged, change.noise = not -down <= scaled[-1, i] - centres[i] <= up, float(noise[i])
    return changes


def _beyond_noise(earlier: Floats, variances: Floats) -> Floats:
    """The limit on what earlier errors had beyond their own noise. It is 0 if the noise explains them.

    The noise itself is allowed for at the judged batch's size, and must not count twice.
    """
    count = np.isfinite(earlier).sum(axis=0).clip(1)
    with np.errstate(divide="ignore", invalid="ignore"):
        chi_square = np.nansum(earlier**2 / variances, axis=0)
    beyond = np.maximum(abs(earlier) - _USUAL_DEVIATIONS * np.sqrt(variances), 0)
    return np.nan_to_num(limit(beyond)) * (chi_square > count + _USUAL_DEVIATIONS * np.sqrt(2 * count))


def _aligned(series: Sequence[Sequence[float] | Floats]) -> Floats:
    """A matrix with a column for each series, all of which end in its last row."""
    matrix = np.full((max(map(len, series)), len(series)), np.nan)
    for i, each in enumerate(series):
        matrix[-len(each) :, i] = each
    return matrix


def _precedents(tallies: Sequence[Tally], occasion: Occasion) -> list[int]:
    """The accepted batches that this one may resemble, however far out they were.

    They are the last one and those a season earlier. So one acceptance makes a lasting change normal, and
    also a weekly one.
    """
    last = len(tallies) - 1
    if not occasion.is_timed:
        return [last - each for each in (1, *occasion.seasons) if each <= last]
    earlier = [tallies[-1].position - each for each in occasion.seasons]
    return [last - 1, *(at for at, each in enumerate(tallies) if each.position in earlier)]


def _reaches(reading: Reading, reaches: Floats, occasion: Occasion) -> Floats:
    """How far the scaled value may fall, and how far it may rise."""
    if reading.only_up:
        reaches[0] = np.inf
    if not (occasion.may_be_short if reading.metric == "rows" else occasion.may_differ):
        return reaches
    if reading.metric == "rows":
        reaches[0] = np.inf
    return reaches.clip(np.inf if reading.metric in _MIXES else LENIENCE * reading.matters)
