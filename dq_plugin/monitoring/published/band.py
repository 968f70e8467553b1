"""How the band's width follows the cycle: wide at the noisy hours, narrow at the calm ones."""

from typing import Any

import numpy as np

from dq_plugin.monitoring.calendars import Floats
from dq_plugin.runtime.jit import kernel

KNOTS = 24
_PRIOR_POINTS = 12.0
_KEPT = 0.97

BAND = np.dtype(
    [("sums", "<f8", KNOTS), ("counts", "<f8", KNOTS), ("widths", "<f8", KNOTS), ("cycle", "<i8")]
)


@kernel
def width(band: Any, clock: int, day: int) -> float:
    """The band's relative width at a time, by hour of the day, or for daily steps by day of the week."""
    length, knots = _layout(day)
    if clock // length != band.cycle or band.widths[0] == 0:
        band.cycle = clock // length
        _redraw(band, knots, day > 1)
    place = (clock % length + 0.5) * knots / length - 0.5 + knots
    before, after = band.widths[int(place) % knots], band.widths[(int(place) + 1) % knots]
    return float(before + (after - before) * (place % 1))


@kernel
def learn_width(band: Any, clock: int, day: int, error: float) -> None:
    length, knots = _layout(day)
    band.sums[clock % length * knots // length] += error
    band.counts[clock % length * knots // length] += 1


@kernel
def smooth(widths: Floats) -> Floats:
    """Redraw a cyclic curve as Lagrange cubics through its extreme points, never beyond those."""
    size = len(widths)
    turns = np.flatnonzero((widths - np.roll(widths, 1)) * (np.roll(widths, -1) - widths) <= 0)
    # Repeated on either side, so that every place has two extremes before it and two after.
    places = np.concatenate((turns - size, turns, turns + size, turns + 2 * size))
    smoothed = np.zeros(size)
    for at in range(size):
        after = np.searchsorted(places, at, side="right")
        near = places[after - 2 : after + 2]
        for i in near:
            term = widths[i % size]
            for j in near:
                term *= (at - j) / (i - j) if i != j else 1.0
            smoothed[at] += term
        ends = widths[near[1] % size], widths[near[2] % size]
        smoothed[at] = min(max(smoothed[at], min(ends)), max(ends))
    return smoothed


@kernel
def _layout(day: int) -> tuple[int, int]:
    return (day, min(day, KNOTS)) if day > 1 else (7, 7)


@kernel
def _redraw(band: Any, knots: int, is_curve: bool) -> None:
    band.widths[:] = 1
    if band.sums.sum() > 0:
        sums, counts = band.sums[:knots], band.counts[:knots]
        relative = sums * counts.sum() / sums.sum()
        widths = (relative + _PRIOR_POINTS) / (counts + _PRIOR_POINTS)
        band.widths[:knots] = smooth(widths) if is_curve else widths
    band.sums[:] *= _KEPT
    band.counts[:] *= _KEPT
