"""The rows and columns of a two-way table: a feature in bands of about equal size.

A feature's bins follow its own effect, so one bin may hold most of the rows. Bands cover them all evenly.
"""

from collections.abc import Mapping

import numpy as np

from dq_plugin.graph.signature import Input
from dq_plugin.methods.scorecard.bins import Binning, Prebins
from dq_plugin.methods.scorecard.counting import count_columns
from dq_plugin.methods.scorecard.partition import Floats, Partition
from dq_plugin.methods.scorecard.rows import WeightedRows
from dq_plugin.methods.scorecard.settings import ColumnSettings

BANDS = 10
"""Deciles. A finer table would not be read."""

_MOST_WITH_SPECIAL = 20

_REACH = 0.3
"""Bands that are this share of a feature's range apart have effects with a correlation of 1 / e."""


def banded(rows: WeightedRows, settings: Mapping[Input, ColumnSettings]) -> list[Binning]:
    """The features that may be in a pair. One with a trend may not, as a table could break it."""
    settings = {column: own for column, own in settings.items() if not own.raw}
    found = []
    for prebins in count_columns(rows, settings, pool=False):
        own = settings[prebins.column]
        bands = Binning(prebins, Partition(None, _starts(prebins, own)))
        is_free = own.trend in ("auto", "none") or not prebins.is_ordered
        if (
            is_free
            and prebins.trust.is_large(bands.tally).sum() > 1
            and len(bands.tally) <= _MOST_WITH_SPECIAL
        ):
            found.append(bands)
    return found


def correlation(bands: Binning) -> Floats:
    """How alike the effects of two bands are expected to be. A band that is too small to trust has none."""
    matrix = np.eye(len(bands.tally))
    if bands.prebins.is_ordered:
        i = np.arange(n := len(bands.partition.starts))
        matrix[:n, :n] = np.exp(-abs(i[:, None] - i) / (_REACH * n))
    large = bands.prebins.trust.is_large(bands.tally)
    return matrix * np.outer(large, large)


def _starts(prebins: Prebins, settings: ColumnSettings) -> list[int]:
    tally, most = prebins.tally[: prebins.joinable], min(BANDS, settings.max_bins)
    before = np.r_[0, tally[:, :2].sum(axis=1).cumsum()]
    edges = np.arange(len(tally))
    if len(tally) > most:
        edges = abs(before[:-1, None] - before[-1] * np.arange(most) / most).argmin(axis=0)
    smallest = settings.limits(prebins.tally[:, :2].sum()).smallest
    starts = [0][: len(tally)]
    for edge in edges.tolist():
        sides = np.array([tally[starts[-1] : edge].sum(axis=0), tally[edge:].sum(axis=0)])
        if prebins.trust.is_large(sides).all() and sides[:, :2].sum(axis=1).min() >= smallest:
            starts.append(edge)
    return starts
