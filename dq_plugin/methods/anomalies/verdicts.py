"""The reviewed rows, how many of the table's rows each stands for, and the score that ranks them best."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection
from numpy.typing import ArrayLike
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import average_precision_score

from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import column_types, value
from dq_plugin.graph import Value
from dq_plugin.graph.signature import Input
from dq_plugin.methods.anomalies.frame import Array, Frame
from dq_plugin.training import thresholds
from dq_plugin.training.data import TARGET

MIN_VERDICTS = 5
NEARLY_WHOLE = 0.75
"""Verdicts that reach this share of the table speak for it, as a random slice of twenty rows does."""

_PICK = Input("dq_pick", "VARCHAR", "text", categorical=True)
_STANDARD_ERRORS = 2
_QUEUED = 0.05
"""A score made the queue if its average precision in telling reviewed rows from others is so much above
chance, beyond sampling error. A top list that is a tenth of the queue gets there."""


class Verdicts:
    """A sample of the reviewed rows, weighted to stand for the whole table.

    A row from the top of a queue stands for itself, and one from its random slice for many. The column
    `dq_pick` tells them apart. Without it, the chance of being reviewed is estimated along the score that
    made the queue.

    Args:
        scores: A column for each score that might have made the queue, or that a model might start from.

    Attributes:
        rows, confirmed, weights, scores: Those of each reviewed row.
        others: The rows of the frame's sample that have no verdict.
        covered: The share of the table that the weights add up to. Without a random slice it is small.
        is_thin: Whether the random slice has too few errors to show how a score ranks the unreviewed ones.
        queue: The position of the score that made the queue, or None.
    """

    def __init__(self, frame: Frame, scores: Value, size: int, seed: int) -> None:
        data, is_reviewed = frame.data, f"{TARGET} IS NOT NULL"
        has_picks = column_types(data.con, data.rows).get(_PICK.name) == _PICK.type
        self.rows = data.sample(size, seed, where=is_reviewed, inputs=[*frame.inputs, *[_PICK] * has_picks])
        self.confirmed = _confirmed(self.rows)
        self.scores = frame.run(scores, self.rows)
        reviewed = value(data.con, f"SELECT count({TARGET}) FROM {data.rows}")
        self.weights: Array = np.full(len(self.rows), reviewed / len(self.rows))
        self.queue: int | None = None

        self.others = others = frame.sample.filter(pc.field(TARGET).is_null())
        if len(others):
            both = np.vstack([self.scores, frame.run(scores, others)])
            seen = np.arange(len(both)) < len(self.rows)
            masses = np.where(seen, self.weights[0], (data.n - reviewed) / len(others))
            precisions = _precisions(seen, both, masses)
            best, chance = int(precisions.argmax()), reviewed / data.n
            if precisions[best] - chance >= (_QUEUED + _STANDARD_ERRORS / np.sqrt(len(both))) * (1 - chance):
                self.queue = best
            drawn = self.rows[_PICK.name].to_numpy() == "random" if has_picks else np.zeros(1, dtype=bool)
            if drawn.any():
                self.weights[drawn] += (data.n - reviewed) / drawn.sum()
            else:
                chances = IsotonicRegression().fit_transform(
                    _ranks(both[:, best]), seen, sample_weight=masses
                )
                self.weights /= chances[seen]
        self._unreviewed = (self.weights - reviewed / len(self.rows)).round(6)
        self.covered = min(float(self.weights.sum() / data.n), 1.0)
        # Kish's effective count of the errors that stand for unreviewed rows.
        found = self._unreviewed[self.confirmed]
        self.is_thin = bool(len(others) and found.sum() ** 2 <= MIN_VERDICTS * (found @ found))

    def gains(self, odds: Array, rival: Array) -> Array:
        """How much lower each verdict's log loss is under these log odds than under the rival's."""
        sign = np.where(self.confirmed, -1, 1)
        return np.asarray(np.logaddexp(0, sign * rival) - np.logaddexp(0, sign * odds))

    def prefer(self, odds: Array, rival: Array, *, beyond: bool = False) -> bool:
        """Whether held-out log odds have a lower log loss than their rival's, by more than chance.

        With `beyond`, the verdicts that stand for unreviewed rows must show that too.
        """
        gains = self.gains(odds, rival)
        if beyond and len(self.others) and (self.is_thin or not _is_positive(gains, self._unreviewed)):
            return False
        return _is_positive(gains, np.ones(len(gains)))

    def best_threshold(self, con: DuckDBPyConnection, scores: Array, others: ArrayLike = ()) -> float:
        """The threshold with the best F-measure on the whole table.

        `others` are the scores of unreviewed rows. They weigh nothing, but keep the threshold close to the
        last verdict that it flags, as the next one down can be hundreds of rows away.
        """
        nothing = np.zeros(np.size(others))
        bad, weights = np.append(self.confirmed, nothing > 0), np.append(self.weights, nothing)
        return thresholds.for_best_f1(con, np.append(scores, others), bad, weights)

    def best_score(self) -> int:
        """The position of the score to start from. With no queue, it has the highest average precision.

        A queue's own score gives way only to one that clearly ranks the errors of the random slice higher.
        The top rows cannot decide: a column may sort them perfectly, and be blind to every error below them.
        """
        if self.queue is None:
            return int(_precisions(self.confirmed, self.scores, self.weights).argmax())
        if self.is_thin or self.covered < NEARLY_WHOLE:
            return self.queue
        best = int(_precisions(self.confirmed, self.scores, self._unreviewed).argmax())
        ours, theirs = (self._places(self.scores[:, each]) for each in (self.queue, best))
        return best if _is_positive(theirs - ours, self._unreviewed[self.confirmed]) else self.queue

    def _places(self, scores: Array) -> Array:
        """For each confirmed row, how many unreviewed rows score lower. A tie counts as half."""
        ranks = _ranks(scores).astype(int)
        masses = np.bincount(ranks, self._unreviewed)
        return np.asarray((masses.cumsum() - masses / 2)[ranks[self.confirmed]])


def _confirmed(rows: pa.Table) -> Array:
    y: Array = rows[TARGET].to_numpy()
    if min(y.sum(), (~y).sum()) < MIN_VERDICTS:
        raise DataError(
            f"The sample has {y.sum():,} confirmed and {(~y).sum():,} cleared rows, and ForestNet needs "
            f"{MIN_VERDICTS} of each. Review more rows, or raise sample= if there are more."
        )
    return y


def _is_positive(values: Array, weights: Array) -> bool:
    """Whether a weighted mean is clearly above 0."""
    mean = np.average(values, weights=weights)
    return bool(mean > _STANDARD_ERRORS * np.linalg.norm(weights * (values - mean)) / weights.sum())


def _precisions(wanted: Array, scores: Array, weights: Array | None) -> Array:
    return np.array([average_precision_score(wanted, each, sample_weight=weights) for each in scores.T])


def _ranks(values: Array) -> Array:
    return np.asarray(np.unique(values, return_inverse=True)[1], dtype=float)
