"""Learn from reviewers which anomalies are real: a starting score, and a pruned network that corrects it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import expit

from dq_plugin.db.errors import SettingError
from dq_plugin.db.wording import listed
from dq_plugin.methods.anomalies.features import FOREST, Discounts, Everything, Features
from dq_plugin.methods.anomalies.frame import SAMPLING, TREES, Array, Frame
from dq_plugin.methods.anomalies.isolation import TREE_ROWS, ForestScore
from dq_plugin.methods.anomalies.quality import quality
from dq_plugin.methods.anomalies.selection import START, Selection, Training
from dq_plugin.methods.anomalies.verdicts import NEARLY_WHOLE, Verdicts
from dq_plugin.methods.base import ClassifierMethod, Fitted
from dq_plugin.training.data import TrainingData
from dq_plugin.training.prepare import Needs
from dq_plugin.training.settings import NONE, TEXT, whole

_FOREST_NAME = "dq_forest"


@dataclass(kw_only=True, eq=False, repr=False)
class ForestNet(ClassifierMethod):
    """Score rows by the probability that a reviewer would confirm them as anomalies.

    The target is true for confirmed, false for cleared and NULL for not reviewed. The model starts from the
    score that selected the review queue. Without a queue, it starts from the best numeric column or an
    isolation forest's score. It then learns a correction from the reviewed rows: lower scores for the kinds
    of row that get cleared, or a neural network. A sensitivity analysis selects the inputs. The correction is
    used only if it does clearly better on held-out verdicts.

    Args:
        start: The column of scores to start from, where higher is worse. By default it is the queue's.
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
    allowed = SAMPLING | {
        "start": NONE | TEXT,
        "hidden": whole(1, 256),
        "trees": TREES,
        "folds": whole(2, 10),
    }
    needs = Needs(target="outcome", unlabelled=True, records=True)

    start: str | None = None
    hidden: int = 16
    trees: int = 100
    folds: int = 4
    sample: int = 30_000
    seed: int = 0
    threshold: float | None = None

    def _fit(self, data: TrainingData) -> Fitted:
        size, seed = int(self.sample), int(self.seed)
        frame = Frame.sampled(data, size, seed)
        forest = ForestScore(frame, int(self.trees), TREE_ROWS, seed)
        scores = [forest.score, *([frame.g.fill(frame.standard, 0)] if frame.numbers else [])]
        verdicts = Verdicts(frame, frame.g.concat(scores), size, seed)
        candidates = [FOREST, *frame.numbers]
        best = candidates.index(self._named_start(frame)) if self.start else verdicts.best_score()
        start, name = candidates[best], _title(frame, candidates[best])
        # Unless a column was named or made the queue, the start is an input that can be dropped.
        is_given = start != FOREST and (bool(self.start) or verdicts.queue is not None)
        training = Training(int(self.hidden), seed, int(self.folds), keeps_start=is_given)

        data.progress("Validating corrections on held-out rows")
        features, odds = _best_correction(frame, verdicts, start, forest, training)
        data.progress("Measuring what the network depends on")
        selection = Selection(features.design, training)
        kept = [START] if odds is None else selection.kept
        sensitivity = _sensitivity(features, selection, kept)
        frame = _write(*features.narrowed(kept), training)
        score = frame.g.outputs["dq_score"][1]

        # Uncorrected, the model ranks as its start does, and learned nothing that rows must be held out from.
        is_corrected = odds is not None and kept != [START]
        held_out = expit(odds) if is_corrected else frame.run(score, verdicts.rows)[:, 0]
        threshold = self.threshold
        if threshold is None:
            threshold = verdicts.best_threshold(data.con, held_out, frame.run(score, verdicts.others))
        tables = quality(data.con, verdicts, held_out, threshold, name, verdicts.scores[:, best])
        (figures,) = tables["quality"].drop_columns("threshold").to_pylist()
        figures["kept_inputs"] = sum(sensitivity["kept"].to_pylist())
        figures["correction"] = features.name if is_corrected else "none"
        figures["notes"] = _notes(data, verdicts, is_corrected, figures)
        return Fitted(frame.g, figures, {"sensitivity": sensitivity, **tables}, threshold)

    def _named_start(self, frame: Frame) -> int:
        numbers = {frame.inputs[i].name.lower(): i for i in frame.numbers}
        if (wanted := str(self.start).lower()) not in numbers:
            raise SettingError(
                f'start "{self.start}" is no number among the inputs, which are '
                f"{listed(frame.inputs[i].name for i in frame.numbers) or 'all categories'}. "
                "Name a column of scores, and rename one that starts with dq_."
            )
        return numbers[wanted]


def _best_correction(
    frame: Frame, verdicts: Verdicts, start: int, forest: ForestScore, training: Training
) -> tuple[Features, Array | None]:
    """The features of the freest correction that proves itself, and its held-out log odds, if any does."""
    everything = Everything(frame, verdicts, start, forest)
    alone, free = map(training.held_out_odds, (everything.design.of([START]), everything.design))
    if not training.keeps_start:
        # Nobody relies on that score's order, so any gain will do.
        return everything, free if verdicts.gains(free, alone).mean() > 0 else None
    discounts = Discounts(frame, verdicts, start, amounts=everything.amounts)
    discounted = training.held_out_odds(discounts.design)
    helps = verdicts.prefer(discounted, alone)
    if verdicts.prefer(free, discounted if helps else alone, beyond=True):
        return everything, free
    return (discounts, discounted) if helps else (everything, None)


def _write(features: Features, kept: list[int], training: Training) -> Frame:
    """Train the final network and finish its graph."""
    design, g = features.design.of(kept), features.frame.g
    network = training.reduced(design)
    used = ~design.direct | (network.slopes > 0)
    chosen = np.isin(features.design.owners, kept)
    chosen[chosen] = used
    odds, parts = network.of(used).written(features.of(chosen))
    # onnxruntime's own sigmoid rounds small probabilities to 0, and those rows would lose their order.
    g.output("dq_score", 1 / (g.exp(-odds) + 1))
    features.explain(chosen, parts)
    return features.frame


def _title(frame: Frame, owner: int) -> str:
    return _FOREST_NAME if owner == FOREST else frame.inputs[owner].title


def _sensitivity(features: Features, selection: Selection, kept: list[int]) -> pa.Table:
    """A row for each input. The starting score also enters the hidden layer, and its stronger way counts."""
    importance, lower, upper = selection.importance
    inputs = features.inputs(selection.inputs)
    table = {
        "input": [_title(features.frame, owner) for owner in inputs],
        "importance": importance,
        "lower": lower,
        "upper": upper,
        "kept": np.isin(inputs, features.inputs(kept)),
        "stability": selection.stability(),
    }
    falling = np.argsort(-importance, kind="stable")
    firsts = np.unique(np.array(inputs)[falling], return_index=True)[1]
    return pa.table(table).take(falling[np.sort(firsts)])


def _notes(data: TrainingData, verdicts: Verdicts, corrected: bool, figures: dict[str, Any]) -> list[str]:
    notes, start = [], figures["start"]
    if not corrected:
        notes.append(
            f"No correction did clearly better than {start} on held-out verdicts, so rows keep its order."
        )
    if verdicts.covered < NEARLY_WHOLE:
        notes.append(
            f"The figures hold only for the {verdicts.covered:.1%} of the rows that the verdicts reach. "
            "For the whole table, review a random slice: dq_review_queue(..., random_rows := 300)."
        )
    if figures["recall"] is None:
        notes.append(
            "Recall, F1 and AUC are unknown, as the random slice has too few confirmed rows to show what is "
            f"missed. Recall may be as low as {figures['recall_lower']:.0%}. Review more random rows."
        )
    if "dq_score" in data.left_out:
        notes.append("To start from the column dq_score, give it another name in a view.")
    return notes
