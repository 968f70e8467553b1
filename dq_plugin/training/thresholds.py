"""Learn the score from which a row is flagged.

A threshold lies halfway between two training scores, so that a last-bit difference between engines
changes no flag.
"""

import math
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from dq_plugin.db.errors import SettingError
from dq_plugin.db.fetching import arrow_view, value

_NOISE = 1e-9


def check(threshold: object, flag_rate: object) -> None:
    if not (threshold is None or (isinstance(threshold, Real) and not math.isnan(threshold))):
        raise SettingError(f"threshold must be a number, not {threshold!r}.")
    if not (isinstance(flag_rate, Real) and 0 <= float(flag_rate) < 1):
        raise SettingError(f"flag_rate must be a share from 0 up to 1, such as 0.01, not {flag_rate!r}.")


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
