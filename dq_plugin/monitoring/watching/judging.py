"""Hold a batch against the baseline.

A change is flagged if it is far out against its history and its sampling noise, and large enough to matter.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from dq_plugin.monitoring.calendars import Floats
from dq_plugin.monitoring.forecast import LEVEL_POINTS, errors, forecast, quantile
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
_ALONE = 3.0
"""What is so many times as far out as the rest, and as its noise, is of another kind."""
MAD_TO_DEVIATION = 1.4826
OF_MEDIAN = np.pi / 2
"""A median's variance is so many times a mean's."""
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
        noise: The standard error of the forecast, on the scale on which the value is judged.
        excess: How many times as far from the forecast it is as it may be.
        cause: What its note should add.
        incident: If it is flagged, the position at which its incident began.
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
    excess: float = field(default=0, repr=False)
    cause: str | None = field(default=None, repr=False)
    incident: int | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Occasion:
    """What the calendar says of a batch.

    Attributes:
        seasons: How many batches earlier there was one like it.
        effects: What the calendar adds to the logarithm of the rows, by position.
        slope: The part of that which is a trend, for each position.
        may_be_short, may_differ: Whether it may have few rows, and rows of another mix, as it may if it is
            unfinished, or falls on a holiday or the first weekend.
        is_timed: Whether positions count periods. If not, seasons count accepted batches.
        week: The periods in a week, or 0 if they are no shorter.
    """

    seasons: Sequence[int] = (7,)
    effects: Mapping[int, float] = field(default_factory=dict)
    slope: float = 0
    may_be_short: bool = False
    may_differ: bool = False
    is_timed: bool = False
    week: int = 0


def judge(
    columns: Mapping[str, Column], baseline: Baseline, batch: Tallies, occasion: Occasion
) -> list[Change]:
    """Every metric of the batch. Its tallies learn whether they would need an excuse to join the baseline."""
    changes, ready = [], []
    for name, tally in batch.items():
        tally.is_excused = False
        tallies = [*baseline.get(name, ()), tally]
        if name != WHOLE and not (name in columns and tallies[1:]):
            continue
        for each in metrics.of_column(columns[name], tallies) if name else metrics.of_batch(tallies):
            if np.isfinite(each.scaled[-1]):
                changes.append(
                    Change(name or None, each.metric, float(each.values[-1]), subject=each.subject)
                )
                if np.isfinite(each.scaled[:-1]).sum() >= FEWEST_BATCHES:
                    ready.append((changes[-1], each, tallies))
    if ready:
        judged, readings, histories = zip(*ready, strict=True)
        _Panel(readings, histories, occasion).decide(judged)
    columns_changes = (list(each) for _, each in groupby(changes, lambda x: x.column))
    return [x for each in columns_changes for x in _slight_last(each)]


def _slight_last(changes: Sequence[Change]) -> list[Change]:
    """A column's first flagged change speaks for it, so it must not be a side effect of a far larger one."""
    largest = max(x.excess for x in changes)
    return sorted(changes, key=lambda x: x.is_flagged and _ALONE * x.excess < largest)


class _Panel:
    """A batch's metrics as matrices: a column for each, with the judged batch in the last row."""

    def __init__(
        self, readings: Sequence[Reading], histories: Sequence[Sequence[Tally]], occasion: Occasion
    ) -> None:
        self.readings, self.histories, self.occasion = readings, histories, occasion
        self.values = _aligned([x.values for x in readings])
        self.variances = _aligned([x.variances for x in readings])
        self.added = np.zeros_like(self.values)
        for i, tallies in enumerate(histories):
            if readings[i].metric == "rows":
                self.added[-len(tallies) :, i] = [occasion.effects.get(x.position, 0) for x in tallies]
        self.scaled = _aligned([x.scaled for x in readings]) - self.added
        history, variances = self.scaled[:-1], self.variances[:-1]
        is_slip = _outliers(history, variances)
        self.is_plain = (_aligned([[x.is_excused for x in each] for each in histories])[:-1] == 0) & ~is_slip
        # Each metric gets an equal part of the chance, which it shares among the values that it picked from.
        self.deviations = np.array(
            [NormalDist().inv_cdf(1 - CHANCE / len(readings) / x.tests) for x in readings]
        )
        # A metric that grows or wanders is nearer to its last plain batch than to the median of several.
        earlier = np.where(self.is_plain, errors(np.where(is_slip, np.nan, history)), np.nan)
        steps = np.diff(plain := np.where(self.is_plain, history, np.nan), axis=0)
        back = 1 + np.isfinite(plain)[::-1].argmax(axis=0)
        self.last = len(history) - back, np.arange(len(readings))
        # An error has the noise of its forecast too, which is a median of the batches that were known then.
        known = (np.isfinite(self.scaled).cumsum(axis=0) - 1).clip(1, LEVEL_POINTS)
        of_forecasts = forecast(variances) / known
        noises = np.sqrt(self.variances[-1] + np.array([of_forecasts[-1], variances[self.last]]))
        limits = [
            _beyond_noise(earlier, variances + OF_MEDIAN * of_forecasts[:-1]),
            _beyond_noise(steps, variances[1:] + variances[:-1]),
        ]
        by_median, by_last = self.deviations * noises + limits
        may_wander = (np.isfinite(steps).sum(axis=0) >= FEWEST_BATCHES - 1) & (2 * back < LEVEL_POINTS)
        self.wanders = may_wander & (by_last < by_median)
        self.noise, self.limits = (np.where(self.wanders, x[1], x[0]) for x in (noises, limits))

    def decide(self, changes: Sequence[Change]) -> None:
        centres, usual = (
            np.where(self.wanders, x[self.last], forecast(x[:-1])) for x in (self.scaled, self.values)
        )
        reaches, first = self._reaches(centres, usual), centres.copy()
        # A precedent that lies well away from the forecast takes its place, if it is nearer.
        for i, (tallies, (down, up)) in enumerate(zip(self.histories, reaches.tolist(), strict=True)):
            own = self.scaled[-len(tallies) :, i] - centres[i]
            tallies[-1].is_excused |= not -down <= own[-1] <= up
            away = [
                at
                for at in _precedents(tallies, self.occasion)
                if (own[at] < -down / 2 or own[at] > up / 2) and not _is_outgrown(own[:-1], at)
            ]
            at = min(away, key=lambda at: abs(own[-1] - own[at]), default=None)
            # A batch that is far from both is described against the forecast, unless that is twice as far.
            near = min(max(down, up, abs(own[-1]) / 2), abs(own[-1]))
            if at is not None and abs(own[-1] - own[at]) < near:
                centres[i], usual[i] = centres[i] + own[at], self.readings[i].values[at]
        if (centres != first).any():
            reaches = self._reaches(centres, usual)
        for i, (change, reading) in enumerate(zip(changes, self.readings, strict=True)):
            down, up = _allowed(reading, reaches[i], self.occasion).tolist()
            change.low, middle, change.high = (
                reading.unscaled(centres[i] + self.added[-1, i] + x) for x in (-down, 0, up)
            )
            change.expected = float(usual[i]) if reading.is_share else middle
            change.noise = float(self.noise[i] + self.limits[i] / self.deviations[i])
            error = self.scaled[-1, i] - centres[i]
            change.is_flagged = not -down <= error <= up
            change.excess = float(max(error / up, -error / down))

    def _reaches(self, centres: Floats, usual: Floats) -> Floats:
        """For each metric, how far its scaled value may fall and rise from its centre."""
        with np.errstate(all="ignore"):  # The metrics that are no shares pass through, and are not used.
            sizes = 1 / self.variances
            shares = share_bounds(
                self.values[:-1], sizes[:-1] * self.is_plain, usual, sizes[-1], self.deviations
            )
        is_share = [x.is_share for x in self.readings]
        chance = np.where(is_share, _SIDES * (shares - centres), self.deviations * self.noise)
        return np.asarray(np.maximum(chance + self.limits, [x.matters for x in self.readings]).T)


def _outliers(history: Floats, variances: Floats) -> NDArray[np.bool_]:
    """The first batches join unjudged. Partial or faulty ones must not blind the watch for weeks."""
    distances = abs(history - quantile(history, 0.5))
    spread = MAD_TO_DEVIATION * quantile(distances, 0.5)
    return np.asarray(distances > _ALONE * np.maximum(spread, np.sqrt(variances)))


def _beyond_noise(earlier: Floats, variances: Floats) -> Floats:
    """The limit on what earlier errors had beyond their own noise. It is 0 if the noise explains them.

    The noise itself is allowed for at the judged batch's size, and must not count twice.
    """
    count = np.isfinite(earlier).sum(axis=0).clip(1)
    with np.errstate(divide="ignore", invalid="ignore"):
        chi_square = np.nansum(earlier**2 / variances, axis=0)
    beyond = np.maximum(abs(earlier) - _USUAL_DEVIATIONS * np.sqrt(variances), 0)
    is_wider = chi_square > count + _USUAL_DEVIATIONS * np.sqrt(2 * count)
    return np.where(is_wider, np.nan_to_num(limit(beyond)), 0)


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


def _is_outgrown(history: Floats, at: int) -> bool:
    """Whether a batch differs from the forecast, which is 0, only as all the batches of its time do."""
    half = (len(history) - at) // 2
    around = quantile(history[max(at - half, 0) : at + half + 1], 0.5)
    return bool(half and abs(history[at] - around) < abs(history[at]) / 2)


def _allowed(reading: Reading, reaches: Floats, occasion: Occasion) -> Floats:
    """The reaches for this metric on this occasion."""
    if reading.only_up:
        reaches[0] = np.inf
    if not (occasion.may_be_short if reading.metric == "rows" else occasion.may_differ):
        return reaches
    if reading.metric == "rows":
        reaches[0] = np.inf
    return reaches.clip(np.inf if reading.metric in _MIXES else LENIENCE * reading.matters)
