"""The known densities that CADE draws artificial numbers from. All work on standardised numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from dq_plugin.graph import Value
from dq_plugin.methods.anomalies.ellipse import FREEDOM, Ellipse
from dq_plugin.methods.anomalies.frame import OFF_THE_VALUES, Array, Frame, known
from dq_plugin.methods.anomalies.step_functions import step_functions
from dq_plugin.training.bins import equal_cuts

_RIDGE = 0.005
_MOST_BINS = 32


@dataclass(frozen=True)
class Base:
    """A fitted density.

    Attributes:
        surprise: Minus its logarithm, over the numbers that a row has.
        effects: Each number's part in that.
        draw: Gives so many rows from it.
    """

    surprise: Value
    effects: Value
    draw: Callable[[np.random.Generator, int], Array]


def _elliptical(frame: Frame, *, heavy: bool) -> Base:
    x = frame.standard
    ellipse = Ellipse.fit(frame.run(x), 0.75 if heavy else 1, _RIDGE)
    misfit = ellipse.misfit(x)

    def draw(random: np.random.Generator, n: int) -> Array:
        offsets = random.normal(size=(n, x.width)) @ np.linalg.cholesky(ellipse.covariance).T
        stretch = np.sqrt(FREEDOM / random.chisquare(FREEDOM, (n, 1))) if heavy else 1
        return np.asarray(ellipse.centre + offsets * stretch)

    if heavy:
        return Base(misfit.student_surprise(), misfit.student_effects(), draw)
    return Base(misfit.normal_surprise(), misfit.residuals * misfit.residuals / 2, draw)


def _histograms(frame: Frame, *, most_bins: int) -> Base:
    """The product of a histogram for each column, which with one bin is the uniform density on a box."""
    g, x, rows = frame.g, frame.standard, frame.run(frame.standard)
    columns = [known(column).round(6) for column in rows.T]
    starts = equal_cuts(frame.data.con, columns, min(most_bins, int(np.cbrt(len(rows))) + 1))
    edges, shares = zip(*map(_histogram, columns, starts), strict=True)
    heights = [np.log(np.diff(cuts) / share) for cuts, share in zip(edges, shares, strict=True)]
    low, high = np.array([cuts[[0, -1]] for cuts in edges]).T
    # Beyond the training range the density falls fast, but never to 0: such rows still need a rank.
    beyond = g.maximum(g.maximum(low - x, x - high), 0) * (len(rows) / (high - low))
    each = step_functions(x, [cuts[1:-1] for cuts in edges], heights) + 2 * g.log(beyond + 1)
    usual = np.array([share @ height for share, height in zip(shares, heights, strict=True)])

    def draw(random: np.random.Generator, n: int) -> Array:
        steps = (np.append(0, share.cumsum()) for share in shares)
        return np.column_stack(
            [np.interp(random.random(n), *curve) for curve in zip(steps, edges, strict=True)]
        )

    return Base(g.sum(g.fill(each, 0)), g.fill(each - usual, 0), draw)


def _histogram(values: Array, starts: list[float]) -> tuple[Array, Array]:
    """Edges between the values, for bins that start at these, and each bin's share."""
    distinct = np.unique(values)
    after = np.searchsorted(distinct, starts)
    margin = np.ptp(distinct) / len(distinct) / 2 or 0.5
    inner = (distinct[after - 1] + distinct[after]) / 2 + OFF_THE_VALUES
    edges = np.concatenate([[distinct[0] - margin], inner, [distinct[-1] + margin]])
    counts = np.histogram(values, edges)[0] + 0.5
    return edges, counts / counts.sum()


BASES: dict[str, Callable[[Frame], Base]] = {
    "student": partial(_elliptical, heavy=True),
    "normal": partial(_elliptical, heavy=False),
    "marginal": partial(_histograms, most_bins=_MOST_BINS),
    "uniform": partial(_histograms, most_bins=1),
}
