"""The sampling noise of a share, which is far from normal where the share is near 0 or 1."""

import numpy as np

from dq_plugin.monitoring.calendars import Floats

_HALVINGS = 16


def arcsine(hits: Floats, n: Floats) -> Floats:
    """Anscombe's transformation, after which a share's variance is about `1 / n`."""
    return 2 * np.arcsin(np.sqrt((hits + 3 / 8) / (n + 3 / 4)))


def share_bounds(shares: Floats, sizes: Floats, usual: Floats, n: Floats, deviations: Floats) -> Floats:
    """The lowest and highest share, as arcsines, that `n` rows may have by chance: a G-test of two samples.

    `shares` and `sizes` have a row for each earlier batch. The test is against their pooled share or the
    `usual` one, whichever is nearer, as the share may have moved.
    """
    before = np.maximum(np.nansum(sizes, axis=0), 1)
    pooled = np.nansum(shares * sizes, axis=0) / before
    start = np.array([np.minimum(pooled, usual), np.maximum(pooled, usual)])
    near, far = start, np.zeros_like(start) + np.array([[0], [1]])
    for _ in range(_HALVINGS):
        middle = (near + far) / 2
        both = (middle * n + start * before) / (n + before)
        is_chance = (
            2 * ((n + before) * _entropy(both) - n * _entropy(middle) - before * _entropy(start))
            < deviations**2
        )
        near, far = np.where(is_chance, middle, near), np.where(is_chance, far, middle)
    # Rounding must not put a share of 0 or 1 beyond a bound of 0 or 1.
    return np.asarray(arcsine(far * n, n) + np.array([[-1e-9], [1e-9]]))


def _entropy(share: Floats) -> Floats:
    share = share.clip(1e-15, 1 - 1e-15)
    return np.asarray(-share * np.log(share) - (1 - share) * np.log1p(-share))
