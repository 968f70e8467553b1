"""Hold a batch against the baseline.

A change is flagged if it is far out against its history and its sampling noise, and large enough to matter.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from dq_plugin.monitoring.calendars import Floats
from dq_plugin.monitoring.forecast import LEVEL_POINTS, errors, forecast
from dq_plugin.monitoring.limit import limit
from dq_plugin.monitoring.watching import metrics
from dq_plugin.monitoring.watching.columns import Column
from dq_plugin.monitoring.watching.measuring import WHOLE, Tallies, Tally
from dq_plugin.monitoring.watching.metrics import Reading

FEWEST_BATCHES = 4
"""They give three errors, the fewest from which a limit means anything."""
WINDOW = 28
"""The baseline's batches: four of each weekday, or over two years of months."""
DEVIATIONS = 4.5
"""Noise goes so far once in 150,000 draws, and a batch of a wide table is some hundreds of them."""
LENIENCE = 4.0
"""A batch that may well differ must do so by this many times what matters: a level must more than double."""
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
        kind: An `odd` batch falls on a holiday, or on the first weekend or night. Like an `unfinished` one,
            it may have few rows, and of another mix.
    """

    seasons: Sequence[int] = (7,)
    effects: Mapping[int, float] = field(default_factory=dict)
    kind: Literal["usual", "odd", "unfinished"] = "usual"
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
            found += [
                (tallies, name, each) for each in metrics.of_batch(tallies if tallies[1:] else [tally] * 2)
            ]
        elif name in columns and len(tallies) > 1:
            found += [(tallies, name, each) for each in metrics.of_column(columns[name], tallies)]
    found = [each for each in found if np.isfinite(each[2].scaled[-1])]

    # Histories end in the same row of these matrices, a column for each metric.
    shape = (max(len(each.values) for *_, each in found), len(found))
    scaled, values, variances, is_excused = np.full((4, *shape), np.nan)
    added = np.zeros(shape)
    for i, (tallies, _, reading) in enumerate(found):
        cells = np.s_[-len(reading.values) :, i]
        scaled[cells], values[cells], variances[cells] = reading.scaled, reading.values, reading.variances
        is_excused[cells] = [x.is_excused for x in tallies]
        if reading.metric == "rows":
            added[cells] = [occasion.effects.get(x.position, 0) for x in tallies]
    scaled -= added
    history = scaled[:-1]
    known = np.isfinite(history).sum(axis=0)
    noise = np.sqrt(variances[-1] + forecast(variances[:-1]) / np.clip(known, 1, LEVEL_POINTS))
    limits = np.fmax(limit(np.where(is_excused[:-1] == 1, np.nan, errors(history))), DEVIATIONS * noise)
    centres, usual = forecast(history), forecast(values[:-1])

    changes = []
    for i, (tallies, name, reading) in enumerate(found):
        change = Change(name or None, reading.metric, float(reading.values[-1]), subject=reading.subject)
        changes.append(change)
        if known[i] < FEWEST_BATCHES:
            continue
        own, centre, reach = scaled[-len(tallies) :, i], centres[i], max(limits[i], reading.matters)
        tallies[-1].is_excused |= bool(abs(own[-1] - centre) > reach)
        change.expected, change.noise = float(usual[i]), float(noise[i])
        for at in _precedents(tallies, occasion):
            if abs(own[at] - centres[i]) > reach / 2 and abs(own[-1] - own[at]) < abs(own[-1] - centre):
                centre, change.expected = own[at], float(reading.values[at])
        if reading.metric == "rows":
            change.expected = reading.unscaled(centre + added[-1, i])
        down, up = _reaches(reading, reach, occasion)
        change.low, change.high = (reading.unscaled(centre + added[-1, i] + x) for x in (-down, up))
        change.is_flagged = not -down <= own[-1] - centre <= up
    return changes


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


def _reaches(reading: Reading, reach: float, occasion: Occasion) -> Floats:
    """How far the scaled value may fall, and how far it may rise."""
    reaches: Floats = np.array([np.inf if reading.only_up else reach, reach])
    if occasion.kind == "usual":
        return reaches
    if reading.metric == "rows":
        reaches[0] = np.inf
    return reaches.clip(np.inf if reading.metric in _MIXES else LENIENCE * reading.matters)
