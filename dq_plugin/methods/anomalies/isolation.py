"""The isolation forest: a row that few random cuts set apart is unusual."""

from dataclasses import dataclass

from sklearn.ensemble import IsolationForest

from dq_plugin.conversion.scores import outlier_score
from dq_plugin.graph import Value
from dq_plugin.methods.anomalies.frame import SAMPLING, TREES, Frame, Owned, joined
from dq_plugin.methods.anomalies.step_functions import partial_effects
from dq_plugin.methods.base import Fitted, RecordMethod
from dq_plugin.training.data import TrainingData
from dq_plugin.training.settings import whole

TREE_ROWS = 256


@dataclass(kw_only=True, eq=False, repr=False)
class Isolation(RecordMethod):
    """Score rows by an isolation forest, from 0 to 1. Ordinary rows score about 0.5 or less.

    A category is encoded as the logarithm of its frequency, so rare codes stand out, and so do rare NULLs.

    Args:
        trees: The number of trees.
        tree_rows: The rows that each tree is grown on.
        sample: The most training rows to fetch.
        seed: Fixes the sample and the trees.
        threshold: The score from which a row is flagged. By default it is learned.
        flag_rate: The share of training rows that a learned threshold flags.

    Reference: Liu, Ting and Zhou, "Isolation Forest", ICDM 2008.

    Example:
        `dq.train(con, "odd", dq.Isolation(), "services")`
    """

    name = "isolation"
    allowed = SAMPLING | {"trees": TREES, "tree_rows": whole(2, 4096)}

    trees: int = 100
    tree_rows: int = TREE_ROWS
    sample: int = 50_000
    seed: int = 0
    threshold: float | None = None
    flag_rate: float = 0.01

    def _fit(self, data: TrainingData) -> Fitted:
        frame = Frame.sampled(data, self.sample, self.seed)
        forest = ForestScore(frame, int(self.trees), int(self.tree_rows), int(self.seed))
        frame.g.output("dq_score", forest.score)
        frame.explain(forest.effects())
        return Fitted(frame.g, {"sampled_rows": len(frame.sample)})


class ForestScore:
    """An isolation forest on all of a frame's inputs, and its `score` in that frame's graph."""

    def __init__(self, frame: Frame, trees: int, tree_rows: int, seed: int) -> None:
        frame.data.progress("Growing the forest")
        parts: list[Owned] = [(frame.numbers, frame.standard)] if frame.numbers else []
        parts += frame.missing_flags()
        parts += [([category.owner], category.log_share) for category in frame.categories]
        self._frame = frame
        self._owners, self._features = joined(parts)
        self._rows = frame.run(self._features)
        self._forest = IsolationForest(
            n_estimators=trees, max_samples=min(tree_rows, len(self._rows)), random_state=seed
        ).fit(self._rows)
        self.score = outlier_score(frame.g, self._forest, self._features)

    def effects(self) -> Value:
        """How much each input's value would add to the score of an ordinary row."""
        effects = partial_effects(self._features, self._rows, lambda rows: -self._forest.score_samples(rows))
        return self._frame.by_input([(self._owners.tolist(), effects)])
