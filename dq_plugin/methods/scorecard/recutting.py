"""Cut each feature again, for what it adds to the others.

Bins that are best alone spend their edges on what correlated features already tell. So each feature in
turn gets the bins that best explain what the rest leave over. They keep to the same limits, and their WOE
is still that of their own counts.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from dq_plugin.methods.scorecard.bins import Binning
from dq_plugin.methods.scorecard.partition import Floats, Limits, run_sums
from dq_plugin.methods.scorecard.rows import WeightedRows
from dq_plugin.methods.scorecard.selection import design, fit_sample, terms_of

SWEEPS = 2

LEAST_GAIN = 3.0
"""The log likelihood that new bins must gain. On little data few do, and the plain bins stand."""

_WEAKEST = -0.3
"""The coefficient to cut for when the present one is weaker, or has the wrong sign."""

_STRONGEST = -1.5
"""Bins that need more than this owe their effect to the other features, and their WOE would mislead."""


def recut(rows: WeightedRows, binnings: Sequence[Binning]) -> list[Binning]:
    """The binnings, with better ones in place of some. Those have no WOE yet."""
    best = {binning.name: binning for binning in binnings}
    terms = terms_of(rows, binnings)
    sample = matrix, bad, weights = design(rows, terms, rows.sample)
    if len(binnings) == 1:
        return list(binnings)
    coefficients = None
    for _ in range(SWEEPS):
        before = dict(best)
        coefficients = fit_sample(terms, sample, coefficients).coefficients
        logit = coefficients @ matrix
        for i, prebins in enumerate((term.binning.prebins for term in terms), 1):
            if not isinstance(prebins.limits, Limits) or prebins.joinable < 3:
                continue
            # Near the present fit, a row's log likelihood is pull * u - stiffness * u**2 / 2 in this term, u.
            chance = expit(logit)
            stiffness = weights * chance * (1 - chance) + 1e-12
            pull = weights * (bad - chance) + stiffness * coefficients[i] * matrix[i]
            prebin_of_row = prebins.unjoined().positions(rows.sample)
            counts, totals = prebins.tally[: prebins.joinable, :2], prebins.tally[:, :2].sum(axis=0)

            u = min(coefficients[i], _WEAKEST) * _rough_woe(run_sums(counts.T), totals)
            by_prebin = [np.bincount(prebin_of_row, x, prebins.joinable) for x in (pull, stiffness)]
            pulls, stiffnesses = run_sums(np.array(by_prebin, np.float64)[:, : prebins.joinable])
            fit = pulls * u - stiffnesses * u**2 / 2
            rival = prebins.binned(fit)

            woe = rival.credited(_rough_woe(rival.counts.T, totals)).take(rival.positions(rows.sample))
            (gain, slope), (old_gain, _) = (_refit(x, pull, stiffness) for x in (woe, matrix[i]))
            # Bins cut on a sample are flattered by it, beside those that came from all the rows.
            flattery = len(rival.partition.starts) * (1 - len(rows.sample) / rows.data.n)
            if gain - old_gain > LEAST_GAIN + flattery and rival.beats_chance():
                change = slope * woe - coefficients[i] * matrix[i]
                shift = stiffness @ change / stiffness.sum()
                logit += change - shift
                coefficients[0] -= shift
                best[rival.name], matrix[i], coefficients[i] = rival, woe, slope
        if best == before:
            break
    return list(best.values())


def _rough_woe(counts: Floats, totals: Floats) -> Floats:
    """Close enough to search with."""
    result: Floats = np.log((counts[0] + 0.5) / (counts[1] + 0.5) * totals[1] / totals[0])
    return result


def _refit(woe: Floats, pull: Floats, stiffness: Floats) -> tuple[float, float]:
    """The log likelihood that a term gains at its best plausible coefficient, and that coefficient."""
    centred = woe - stiffness @ woe / stiffness.sum()
    towards, curvature = float(pull @ centred), float(stiffness @ centred**2) + 1e-9
    slope = min(max(towards / curvature, _STRONGEST), 0.0)
    return towards * slope - curvature * slope**2 / 2, slope
