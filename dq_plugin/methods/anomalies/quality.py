"""How well held-out scores would do on the whole table, beside the score that they started from."""

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from scipy.stats import gamma

from dq_plugin.db.fetching import arrow_view
from dq_plugin.db.sqlfiles import query
from dq_plugin.methods.anomalies.frame import Array
from dq_plugin.methods.anomalies.verdicts import Verdicts


def quality(
    con: DuckDBPyConnection, verdicts: Verdicts, scores: Array, threshold: float, start: str, theirs: Array
) -> dict[str, pa.Table]:
    """The tables `quality` and `roc`. The score `start`, with the values `theirs`, gets its best cut."""
    their_threshold = verdicts.best_threshold(con, theirs)
    given = _measured(con, verdicts, theirs, their_threshold)[0]
    figures, roc = _measured(con, verdicts, scores, threshold)
    row = {
        "threshold": threshold,
        **figures,
        "recall_lower": _least_recall(verdicts, scores >= threshold),
        "reviewed": len(scores),
        "confirmed": int(verdicts.confirmed.sum()),
        "covered": verdicts.covered,
        "start": start,
        **{f"start_{name}": figure for name, figure in given.items()},
    }
    doubles = {name: pa.array([row[name]], pa.float64()) for name in ("threshold", "precision")}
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
