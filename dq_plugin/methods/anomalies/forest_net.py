"""Learn from reviewers which anomalies are real: an isolation forest, then a pruned network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from scipy.special import expit

from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import arrow_view
from dq_plugin.db.sqlfiles import query
from dq_plugin.graph import Value
from dq_plugin.graph.signature import Input
from dq_plugin.methods.anomalies.amounts import Amounts
from dq_plugin.methods.anomalies.frame import SAMPLING, TREES, Array, Frame, Owned, joined, signed_log
from dq_plugin.methods.anomalies.isolation import TREE_ROWS, ForestScore
from dq_plugin.methods.anomalies.selection import Selection, held_out_odds, reduced_network
from dq_plugin.methods.base import ClassifierMethod, Fitted
from dq_plugin.training import thresholds
from dq_plugin.training.data import TARGET, TrainingData
from dq_plugin.training.prepare import Needs
from dq_plugin.training.settings import whole

MIN_VERDICTS = 5
_FOREST, _FOREST_NAME = -1, "dq_forest"
_OWN_FEATURE_LEVELS, _OWN_FEATURE_ROWS = 20, 10


@dataclass(kw_only=True, eq=False, repr=False)
class ForestNet(ClassifierMethod):
    """Score rows by the probability that a reviewer would confirm them as anomalies.

    The target is true for confirmed, false for cleared and NULL for not reviewed. An isolation forest learns
    from all the rows. Its score joins the inputs of a network that learns from the reviewed ones. An analysis
    of that network's sensitivity picks the inputs for a smaller one, which is the model.

    Args:
        hidden: The hidden units of the full network. The smaller one has three quarters of them.
        trees: The number of trees in the forest.
        folds: The folds of the cross-validation that gives the threshold and the figures.
        sample: The most training rows to fetch, and the most reviewed ones.
        seed: Fixes the samples, the forest and the networks.
        threshold: The score from which a row is flagged. By default it has the best held-out F-measure.

    Attributes:
        tables_: `sensitivity`, `quality` and `roc`, as in the views of those names.

    Reference: after the method of Sheglevatych and Sysoev (Lipetsk State Technical University).

    Example:
        `dq.train(con, "confirmed", dq.ForestNet(), "reviewed_services", target="verdict = 'confirmed'")`
    """

    name = "forest-net"
    allowed = SAMPLING | {"hidden": whole(1, 256), "trees": TREES, "folds": whole(2, 10)}
    needs = Needs(target="outcome", unlabelled=True, records=True)

    hidden: int = 16
    trees: int = 100
    folds: int = 4
    sample: int = 30_000
    seed: int = 0
    threshold: float | None = None

    def _fit(self, data: TrainingData) -> Fitted:
        size, hidden, seed = int(self.sample), int(self.hidden), int(self.seed)
        frame = Frame.sampled(data, size, seed)
        reviewed = data.sample(size, seed, where=f"{TARGET} IS NOT NULL")
        y = _verdicts(reviewed)
        forest = ForestScore(frame, int(self.trees), TREE_ROWS, seed)
        features = _Features(frame, reviewed, forest)

        data.progress("Measuring what the network depends on")
        selection = Selection(features.rows, y, features.owners, hidden, seed)
        data.progress("Validating on held-out rows")
        held_out = expit(held_out_odds(features.rows, y, features.owners, hidden, seed, int(self.folds)))
        threshold = self.threshold
        if threshold is None:
            threshold = thresholds.for_best_f1(data.con, held_out, y)
        tables = {"sensitivity": _sensitivity(frame, selection), **_quality(data.con, held_out, y, threshold)}

        kept = selection.inputs[selection.kept].tolist()
        if _FOREST not in kept:
            features, kept = features.narrowed(kept, reviewed)
        chosen = np.flatnonzero(np.isin(features.owners, kept))
        odds, parts = reduced_network(features.rows[:, chosen], y, hidden, seed).written(features.of(kept))
        g = features.frame.g
        g.output("dq_score", g.sigmoid(odds))
        features.explain(features.owners[chosen], parts)
        (quality,) = tables["quality"].drop_columns("threshold").to_pylist()
        return Fitted(g, {**quality, "kept_inputs": len(kept)}, tables, threshold)


class _Features:
    """The network's features, with mean 0 and variance 1 among all the rows or the reviewed ones.

    Attributes:
        owners: For each, the position of its input, or `_FOREST`.
        rows: Them for the reviewed rows.
    """

    def __init__(self, frame: Frame, reviewed: pa.Table, forest: ForestScore | None) -> None:
        self.frame, self._forest, g = frame, forest, frame.g
        self._amounts: Amounts | None = None
        parts: list[Owned] = [([_FOREST], forest.score)] if forest else []
        if frame.numbers:
            parts += [(frame.numbers, signed_log(g.fill(frame.standard, 0) * 3)), *frame.missing_flags()]
            if frame.categories and (amounts := Amounts(frame)).contexts:
                # An amount is seldom wrong in itself, but often for its code.
                self._amounts = amounts
                parts.append((frame.numbers, signed_log(g.fill(amounts.z, 0) / 3)))
        for category in frame.categories:
            parts.append(([category.owner], category.log_share))
            counts = np.bincount(category.ranks(reviewed[frame.inputs[category.owner].name]))
            common = np.argsort(-counts, kind="stable")[:_OWN_FEATURE_LEVELS]
            if len(common := common[counts[common] >= _OWN_FEATURE_ROWS]):
                parts.append(([category.owner] * len(common), g.cast(g.equal(category.rank, common))))
        self.owners, raw = joined(parts)
        # Centred on all the rows, so that 0 is an ordinary row; reviewed ones mostly are not.
        everyone, rows = frame.run(raw), frame.run(raw, reviewed)
        centre, scale = everyone.mean(axis=0), np.maximum(everyone.std(axis=0), rows.std(axis=0))
        scale[scale < 1e-9] = 1
        self._parts, self._centre, self._scale = parts, centre, scale
        self.rows = (rows - centre) / scale

    def of(self, kept: list[int]) -> Value:
        """The kept inputs' features in the graph, picked part by part so that the others never run."""
        picks = [(value, np.flatnonzero(np.isin(owners, kept))) for owners, value in self._parts]
        raw = self.frame.g.concat([value[columns] for value, columns in picks if len(columns)])
        chosen = np.isin(self.owners, kept)
        standard: Value = (raw - self._centre[chosen]) / self._scale[chosen]
        return standard

    def narrowed(self, kept: list[int], reviewed: pa.Table) -> tuple["_Features", list[int]]:
        """The features in a graph that reads only what the kept inputs need, and their positions there."""
        frame, needed = self.frame, set(kept)
        if self._amounts and needed.intersection(frame.numbers):
            needed.update(context.category.owner for context in self._amounts.contexts)
        positions = sorted(needed)
        read = _columns_read([frame.inputs[i] for i in positions])
        for name in (name for name in _columns_read(frame.inputs) if name not in read):
            frame.data.left_out[name] = "does not help to predict the verdicts"
        narrow = Frame(frame.data, frame.sample, [frame.inputs[i] for i in positions])
        return _Features(narrow, reviewed, None), [positions.index(i) for i in kept]

    def explain(self, owners: Array, parts: Value) -> None:
        """Give the reasons. The forest's part is shared among the inputs that raise the forest's score."""
        frame, g = self.frame, self.frame.g
        direct = np.flatnonzero(owners != _FOREST)
        effects = frame.by_input([(owners[direct].tolist(), parts[direct])] if len(direct) else [])
        if self._forest and _FOREST in owners:
            shares = g.maximum(self._forest.effects(), 0)
            effects += parts[0] * shares / (g.sum(shares) + 1e-9)
        frame.explain(effects, self._amounts.typical() if self._amounts else None)


def _columns_read(inputs: Sequence[Input]) -> list[str]:
    return [end.name for column in inputs for end in (column.ends if column.gap else [column])]


def _verdicts(reviewed: pa.Table) -> Array:
    y: Array = reviewed[TARGET].to_numpy()
    if min(y.sum(), (~y).sum()) < MIN_VERDICTS:
        raise DataError(
            f"The sample has {y.sum():,} confirmed and {(~y).sum():,} cleared rows, and ForestNet needs "
            f"{MIN_VERDICTS} of each. Review more rows, or raise sample= if there are more."
        )
    return y


def _sensitivity(frame: Frame, selection: Selection) -> pa.Table:
    importance, lower, upper = selection.importance
    table = {
        "input": [_FOREST_NAME if i == _FOREST else frame.inputs[i].title for i in selection.inputs],
        "importance": importance,
        "lower": lower,
        "upper": upper,
        "kept": selection.kept,
        "stability": selection.stability(),
    }
    return pa.table(table).sort_by([("importance", "descending")])


def _quality(con: DuckDBPyConnection, scores: Array, y: Array, threshold: float) -> dict[str, pa.Table]:
    """The figures at the threshold, and the whole curve."""
    with arrow_view(con, "_dq_held_out", pa.table({"confirmed": y, "score": scores})):
        return {
            "quality": con.sql(query("anomalies/quality"), params=[float(threshold)]).to_arrow_table(),
            "roc": con.sql("FROM dq_roc('_dq_held_out', confirmed, score)").to_arrow_table(),
        }
