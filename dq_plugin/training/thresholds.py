"""Learn the score from which a row is flagged.

A threshold lies halfway between two training scores, so that a last-bit difference between engines
changes no flag.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from dq_plugin.db.fetching import arrow_view, value
from dq_plugin.training.settings import NONE, Allowed, number

ALLOWED: Mapping[str, Allowed] = {"threshold": NONE | number(), "flag_rate": number(0, 1, below=True)}

_NOISE = 1e-9


def for_rate(scores: NDArray[np.float64], rate: float) -> float:
    """The threshold that flags as many rows as it can without passing this share."""
    finite = np.sort(scores[np.isfinite(scores)])
    if not len(finite):
        return float(np.finfo(np.float64).max)
    return _halfway(finite, finite[len(finite) - 1 - int(rate * len(finite))], side=1)


def for_best_f1(con: DuckDBPyConnection, scores: NDArray[np.float64], bad: NDArray[Any]) -> float:
    """The threshold with the best F-measure on labelled rows."""
    with arrow_view(con, "_dq_labelled", pa.table({"bad": bad, "score": scores})):
        roc = "dq_roc('_dq_labelled', bad, score)"
        best = value(con, f"SELECT threshold FROM {roc} ORDER BY f1 DESC, threshold DESC LIMIT 1")
    return _halfway(scores[np.isfinite(scores)], best, side=-1)


def _halfway(scores: NDArray[np.float64], score: float, side: int) -> float:
    """Halfway from a score to the next one above it (side 1) or below it (side -1)."""
    noise = _NOISE * max(1.0, abs(score))
    gaps = side * (scores - score)
    gaps = gaps[gaps > noise]
    return float(score + side * (gaps.min() / 2 if len(gaps) else 1000 * noise))
