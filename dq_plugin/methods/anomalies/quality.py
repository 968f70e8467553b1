"""How well held-out scores would do on the whole table, beside the score that they started from."""

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from scipy.stats import gamma

from dq_plugin.db.fetching import arrow_view
from dq_plugin.db.sqlfiles import query
from dq_plugin.methods.anomalies.frame import Array
from dq_plugin.methods.anomalies.verdicts import NEARLY_WHOLE, Verdicts

_OF_MISSED_ERRORS = ("recall", "f1", "auc")
"""The figures that depend on the errors which nobody has seen."""
_MOST_DOUBT = 0.05
"""A thin slice does no harm if the recall can be at most so much lower, as when few rows are unreviewed."""


def quality(
    con: DuckDBPyConnection, verdicts: Verdicts, scores: Array, threshold: float, start: str, theirs: Array
) -> dict[str, pa.Table]:
    """The tables `quality` and `roc`. The score `start`, with the values `theirs`, gets its best cut.

    A figure that the random slice is too thin to show is NULL.
    """
    their_threshold = verdicts.best_threshold(con, theirs)
    given = _measured(con, verdicts, theirs, their_threshold)[0]
    figures, roc = _measured(con, verdicts, scores, threshold)
    least = _least_recall(verdicts, scores >= threshold)
    if (
        verdicts.is_thin
        and verdicts.covered >= NEARLY_WHOLE
        and (figures["recall"] or 0) - least > _MOST_DOUBT
    ):
        figures, given = (each | dict.fromkeys(_OF_MISSED_ERRORS) for each in (figures, given))
    row = {
        "threshold": threshold,
        **figures,
        "recall_lower": least,
        "reviewed": len(scores),
        "confirmed": int(verdicts.confirmed.sum()),
        "covered": verdicts.covered,
        "start": start,
        **{f"start_{name}": figure for name, figure in given.items()},
    }
    measures = ["threshold", *figures, *(f"start_{name}" for name in given)]
    doubles = {name: pa.array([row[name]], pa.float64()) for name in measures}
    return {"quality": pa.table({name: [cell] for name, cell in row.items()} | doubles), "roc": roc}


def _least_recall(verdicts: Verdicts, flagged: Array) -> float:
    """The lower end of a 95% interval. A thin random slice may meet none of the errors that are missed.

    The bound on those is Fay and Feuer's, for a weighted sum of rare events.
    """
    weights, confirmed = verdicts.weights, verdicts.confirmed
    missed = np.append(weights[confirmed & ~flagged], weights[~flagged].max(initial=1))
    mean, variance = missed.sum(), missed @ missed
    found = weights[confirmed & flagged].sum()
    return float(found / (found + gamma.ppf(0.975, mean**2 / variance, scale=variance / mean)))


def _measured(
    con: DuckDBPyConnection, verdicts: Verdicts, scores: Array, threshold: float
) -> tuple[dict[str, float | None], pa.Table]:
    rows = pa.table({"confirmed": verdicts.confirmed, "score": scores, "weight": verdicts.weights})
    with arrow_view(con, "_dq_held_out", rows):
        (figures,) = (
            con.sql(query("anomalies/quality"), params=[float(threshold)]).to_arrow_table().to_pylist()
        )
        return figures, con.sql(query("anomalies/roc")).to_arrow_table()
