"""Read metrics from a column's tallies: those of the baseline, and last that of the batch to be judged."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from statistics import median

import numpy as np
from numpy.typing import ArrayLike

from dq_plugin.monitoring.calendars import Floats
from dq_plugin.monitoring.watching.columns import Column
from dq_plugin.monitoring.watching.measuring import USUAL_SHARE, Tally
from dq_plugin.monitoring.watching.shares import arcsine

SHARE_MATTERS = 0.2
"""Cohen's small difference of shares, on the arcsine scale: from 0 to 1%, or from 50% to 60%."""
MIX_MATTERS = 0.4
"""Codes follow the business and move more: from 0 to 4%, or from 50% to 70%."""
RATIO_MATTERS = 1.25
"""A count or a level may be a quarter higher, or a fifth lower, before anyone would ask why."""
SPREADS_MATTER = 1.0
"""A level that varies little, as a score's does, matters once it moves by its values' standard deviation."""
_SMALL_BATCH = 5
"""A Poisson count that stays above this is hardly ever 0, and fewer numbers have no level."""


@dataclass(frozen=True)
class Reading:
    """One metric of one column.

    Attributes:
        values: As users see them. The last is the judged batch's.
        scaled: The same where errors add up and have an even spread: logarithms, or arcsines for shares.
        variances: The sampling noise of each scaled value.
        matters: The least change of the scaled value that is worth an alert.
        subject: The value or shape that is counted.
        tests: Among how many values it was picked as the one that moved most.
    """

    metric: str
    values: Floats
    scaled: Floats
    variances: Floats
    matters: float
    is_share: bool = True
    only_up: bool = False
    subject: str | None = None
    tests: int = 1

    def unscaled(self, x: float) -> float:
        if self.is_share:
            share = float(np.sin(min(max(x, 0), np.pi) / 2) ** 2)
            return min(max(share + (share * 3 / 4 - 3 / 8) * float(self.variances[-1]), 0.0), 1.0)
        return float(np.exp(min(x, 700))) if self.metric != "rows" else max(float(np.expm1(min(x, 700))), 0)


def of_batch(tallies: Sequence[Tally]) -> Iterator[Reading]:
    yield (counted := _rows(tallies))
    rows = counted.values
    # Rows that are sent again may get new keys. But in a narrow table, rows differ in little else.
    copies = rows - [x.contents for x in tallies]
    if copies[:-1].sum() > USUAL_SHARE * rows[:-1].sum():
        copies = rows - [x.distinct for x in tallies]
    yield _repeats("duplicates", copies, rows)


def of_column(column: Column, tallies: Sequence[Tally]) -> Iterator[Reading]:
    """The metrics that say most come first."""
    filled, sampled, commonest = np.array([(x.filled, x.sampled, x.commonest) for x in tallies]).T
    yield _nulls(tallies)
    if column.role == "key":
        yield _repeats("repeats", filled - [x.distinct for x in tallies], filled)
    if column.is_date:
        yield from _stale(tallies)
    is_label = _labels_batches(column, tallies)
    if tallies[-1].sizes and not is_label and not (column.is_date and tallies[-1].span == tallies[-2].span):
        yield from _numbers(tallies)
    if column.is_code and not is_label:
        codes = list(_categories("codes", [x.values for x in tallies], sampled))
        yield from codes
        # Where all values are known, a shape would only say the same less plainly.
        if any(each.only_up and _is_rare(each.values[:-1]) for each in codes):
            return
    if column.has_shapes and not (is_label and column.keeps_values):
        found = [x.shapes for x in tallies]
        shapes = _without_growth(found) if column.is_identifier else found
        yield from _categories("shapes", shapes, sampled, mix=column.is_code)
    if not (column.is_code or is_label or column.role == "other"):
        # An amount's usual values come and go with prices, and identifiers have none. A default stands out.
        top = next(iter(tallies[-1].values), None)
        yield _share(
            "commonest", np.maximum(commonest - 1, 0), sampled, MIX_MATTERS, only_up=True, subject=top
        )


def usual_sizes(names: Sequence[str], counts: Floats) -> tuple[int, int]:
    """The powers of two that hold all but the tails of the baseline's numbers, and one more at each end."""
    sizes = np.array(names, int)
    order = np.argsort(sizes)
    shares = np.cumsum(counts.sum(axis=0)[order]) / counts.sum()
    low, high = sizes[order][np.searchsorted(shares, [USUAL_SHARE / 2, 1 - USUAL_SHARE / 2])]
    return int(low) - 1, int(high) + 1


def _share(
    metric: str,
    hits: ArrayLike,
    sizes: ArrayLike,
    matters: float | None = None,
    *,
    only_up: bool = False,
    subject: str | None = None,
) -> Reading:
    hits, n = np.asarray(hits), np.where(sizes, sizes, np.nan)
    return Reading(
        metric, hits / n, arcsine(hits, n), 1 / n, matters or SHARE_MATTERS, True, only_up, subject
    )


def _repeats(metric: str, copies: Floats, sizes: Floats) -> Reading:
    """Rows meet by chance more often in a larger batch, so the smaller ones count as if they had its size."""
    n = np.maximum(sizes, 1)
    return _share(metric, sizes * (1 - (1 - copies / n) ** np.maximum(n[-1] / n, 1)), sizes, only_up=True)


def _labels_batches(column: Column, tallies: Sequence[Tally]) -> bool:
    """Whether each batch has one value, which is meant to change: a file's name, say, or the month."""
    if any(x.commonest < x.sampled for x in tallies) or all(x.sampled < 2 for x in tallies):
        return False
    return (
        column.tells_time or not column.keeps_values or len({v for x in tallies[:-1] for v in x.values}) > 1
    )


def _stale(tallies: Sequence[Tally]) -> Iterator[Reading]:
    """If the dates have moved on with every batch, whether they now stand still."""
    spans = [x.span for x in tallies if x.span and x.filled >= _SMALL_BATCH]
    if len(spans) == len(tallies) and all(a[1] < b[1] for a, b in pairwise(spans[:-1])):
        yield _share(
            "stale",
            [0] * (len(spans) - 1) + [(spans[-1] == spans[-2]) * tallies[-1].filled],
            [x.filled for x in tallies],
            only_up=True,
        )


def _rows(tallies: Sequence[Tally]) -> Reading:
    rows = np.array([x.rows for x in tallies], float)
    # Counts vary as Poisson's do, but an empty batch is no chance where none was ever small.
    fewest = rows[:-1].min(initial=rows.max())
    noise = 1 / (1 + (rows + fewest) / 2) * (rows[-1] > 0 or fewest < _SMALL_BATCH)
    return Reading("rows", rows, np.log1p(rows), noise, np.log(RATIO_MATTERS), is_share=False)


def _nulls(tallies: Sequence[Tally]) -> Reading:
    return _share("nulls", [x.rows - x.filled for x in tallies], [x.rows for x in tallies])


def _zeros(tallies: Sequence[Tally]) -> Reading:
    zeros = [x.sizes.get("0", 0) for x in tallies]
    return _share("zeros", zeros, [sum(x.sizes.values()) for x in tallies], MIX_MATTERS)


def _level(tallies: Sequence[Tally]) -> Reading | None:
    """The geometric mean of the magnitudes other than zero, so that a change of unit is a ratio."""
    n, zeros, logs, squares = np.array(
        [(sum(x.sizes.values()), x.sizes.get("0", 0), x.logs, x.squares) for x in tallies]
    ).T
    nonzero = n - zeros
    if not (taken := nonzero[:-1].sum()) or nonzero[-1] < _SMALL_BATCH:
        return None
    known = np.where(nonzero, nonzero, np.nan)
    means = logs / known
    freedom = taken - np.count_nonzero(nonzero[:-1])
    # A batch of a few rows may show too little spread of its own. That between the batches is no noise.
    usual = max((squares[:-1].sum() - np.nansum((logs * means)[:-1])) / max(freedom, 1), 0)
    # The mean of a few numbers has heavy tails, as Student's t has.
    variances = np.maximum(squares / known - means**2, usual) / np.maximum(known - 2, 1)
    matters = np.log(RATIO_MATTERS)
    if not zeros.any():
        matters = min(matters, max(SPREADS_MATTER * np.sqrt(usual), USUAL_SHARE))
    return Reading("level", np.exp(means), means, variances, matters, is_share=False)


MAY_DRIFT = {"rows": _rows, "nulls": _nulls, "level": _level, "zeros": _zeros}
"""The metrics that are also held against those of long ago. Codes follow the business, and are not."""


def _numbers(tallies: Sequence[Tally]) -> Iterator[Reading]:
    names, counts = tabulate([x.sizes for x in tallies])
    sizes, n = np.array(names, int), counts.sum(axis=1)
    if not n[:-1].any():
        return
    yield _share("negatives", counts[:, sizes < 0].sum(axis=1), n, MIX_MATTERS)
    yield from filter(None, [_level(tallies), _zeros(tallies)])
    low, high = usual_sizes(names, counts[:-1])
    yield _share("range", counts[:, (sizes < low) | (sizes > high)].sum(axis=1), n, only_up=True)


def _categories(
    kind: str, counted: Sequence[Mapping[str, int]], sampled: Floats, *, mix: bool = True
) -> Iterator[Reading]:
    """The share of those that are unusual, and that of the one which moved most."""
    names, counts = tabulate(counted)
    total, n = counts[:-1].sum(axis=0), sampled[:-1].sum()
    if not (names and n and sampled[-1]):
        return
    # Counts are leave-one-out, so that the baseline's own shares are what a new batch would get.
    others, rest = total - counts, n - sampled
    others[-1], rest[-1] = total, n
    is_usual = others >= np.maximum(USUAL_SHARE * rest, 1)[:, None]
    at = np.argmax(counts[-1] * ~is_usual[-1])
    subject = names[at] if counts[-1, at] and not is_usual[-1, at] else None
    unusual = sampled - (counts * is_usual).sum(axis=1)
    matters = SHARE_MATTERS if _is_rare(unusual[:-1] / np.maximum(sampled[:-1], 1)) else MIX_MATTERS
    found = [_share(f"new {kind}", unusual, sampled, matters, only_up=True, subject=subject)]
    if mix:
        # The baseline is scaled as if it had this batch's size. Of two equal moves, the rise says more.
        moves = arcsine(counts[-1], sampled[-1]) - arcsine(total / n * sampled[-1], sampled[-1])
        at = np.argmax(abs(moves).round(9) + 1e-10 * np.sign(moves))
        found.append(
            replace(_share(kind, counts[:, at], sampled, MIX_MATTERS, subject=names[at]), tests=len(names))
        )
    yield from sorted(found, key=lambda x: -abs(x.scaled[-1] - median(x.scaled[:-1][sampled[:-1] > 0])))


def _is_rare(shares: Floats) -> bool:
    return bool(np.nanmean(shares) < USUAL_SHARE)


def _without_growth(shapes: Sequence[Mapping[str, int]]) -> list[Mapping[str, int]]:
    """Count a shape as a commoner one that has a digit less, as numbers that are handed out grow longer."""
    earlier = {shape: sum(x.get(shape, 0) for x in shapes[:-1]) for shape in set(chain(*shapes[:-1]))}
    merged: dict[str, int] = {}
    for shape, n in shapes[-1].items():
        shorter = "".join(shape.rsplit("9", 1))
        name = shorter if earlier.get(shorter, 0) > earlier.get(shape, 0) else shape
        merged[name] = merged.get(name, 0) + n
    return [*shapes[:-1], merged]


def tabulate(counted: Sequence[Mapping[str, int]]) -> tuple[list[str], Floats]:
    """The names in order, and a matrix of batches by names."""
    names = sorted(set().union(*counted))
    places = dict(zip(names, range(len(names)), strict=True))
    counts = np.zeros((len(counted), len(names)))
    batches = np.arange(len(counted)).repeat(list(map(len, counted)))
    at = np.fromiter(map(places.__getitem__, chain(*counted)), int)
    counts[batches, at] = np.fromiter(chain(*(x.values() for x in counted)), float)
    return names, counts
