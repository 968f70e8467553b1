"""Learn the score from which a row is flagged.

A threshold lies halfway between two training scores, so that a last-bit difference between engines
changes no flag.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from numpy.typing import ArrayLike, NDArray

from dq_plugin.db.fetching import arrow_view, value
from dq_plugin.db.sqlfiles import query
from dq_plugin.training.settings import NONE, Allowed, number

ALLOWED: Mapping[str, Allowed] = {"threshold": NONE | number(), "flag_rate": number(0, 1, below=True)}

_NOISE = 1e-9


def for_rate(scores: NDArray[np.float64], rate: float, weights: ArrayLike = 1.0) -> float:
    """The threshold that flags as many rows as it can without passing this share of the weight."""
    falling = np.argsort(-scores)
    falling = falling[np.isfinite(scores[falling])]
    if not len(falling):
        return float(np.finfo(np.float64).max)
    flagged = np.broadcast_to(weights, len(scores))[falling].cumsum()
    return _halfway(scores[falling], scores[falling[np.argmax(flagged > rate * flagged[-1])]], side=1)


def for_highest(scores: NDArray[np.float64]) -> float:
    """The threshold that flags the highest of these finite scores, and no other."""
    return _halfway(scores, scores.max(), side=-1)


def for_best_f1(
    con: DuckDBPyConnection, scores: NDArray[np.float64], bad: NDArray[Any], weights: ArrayLike = 1.0
) -> float:
    """The threshold with the best F-measure on labelled rows."""
    labelled = pa.table({"bad": bad, "score": scores, "weight": np.full(len(scores), weights)})
    with arrow_view(con, "_dq_labelled", labelled):
        best = value(con, query("training/best_f1"))
    return _halfway(scores[np.isfinite(scores)], best, side=-1)


def _halfway(scores: NDArray[np.float64], score: float, side: int) -> float:
    """Halfway from a score to the next one above it (side 1) or below it (side -1)."""
    noise = _NOISE * max(1.0, abs(score))
    gaps = side * (scores - score)
    gaps = gaps[gaps > noise]
    return float(score + side * (gaps.min() / 2 if len(gaps) else 1000 * noise))
