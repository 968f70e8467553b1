"""Compare a converted model's scores and decisions with the original's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dq_plugin.conversion.prediction import Prediction, above, at_least
from dq_plugin.db.errors import ModelError
from dq_plugin.methods.registered import rows
from dq_plugin.methods.registered.rows import Batch
from dq_plugin.runtime.runner import Runner
from dq_plugin.training.data import TrainingData

Matrix = NDArray[np.float64]

_EXTREME_ROUNDING = 100
"""Terms far outside their range cancel more digits, so such rows get this many times the tolerance."""


class Disagreement(Exception):
    """The converted model differs. The message says where."""


Answers = tuple[Matrix | None, NDArray[Any] | None]
"""The original's scores, and the position of the class that it predicts. It may lack either."""

Original = Callable[[pd.DataFrame], Answers]
"""It raises ModelError for rows that it does not score."""


@dataclass(frozen=True)
class _Scored:
    """Rows that both have scored. A decision is NaN where there is none to compare."""

    ours: Matrix
    theirs: Matrix
    our_decisions: Matrix
    their_decisions: Matrix
    kinds: NDArray[Any]
    places: NDArray[Any]


class Comparison:
    """Scores a sample and made-up rows with both models, and raises `Disagreement` if the scores differ.

    Attributes:
        count: The number of the table's rows that were compared.
    """

    def __init__(
        self,
        data: TrainingData,
        sample: pd.DataFrame,
        prediction: Prediction,
        original: Original,
        tolerance: float,
    ) -> None:
        self._prediction, self._original, self._tolerance = prediction, original, tolerance
        self._g = prediction.value.graph
        self._refusal = "it refuses every row"
        outputs = {
            "dq_score": prediction.value,
            "dq_flag": prediction.decision() or prediction.value * np.nan,
        }
        outputs |= {f"dq_unseen {name}": is_unseen for name, is_unseen in self._g.unseen.items()}
        self._runner = Runner(self._g.model(outputs), list(outputs), kernels=False)

        oddities = self._oddities(sample)
        parts = list(self._score(Batch(sample, oddities, np.full(len(sample), "a row of the table"))))
        self.count = sum(len(part.ours) for part in parts)
        if not self.count:
            raise ModelError(f'The model cannot score the rows of "{data.table}": {self._refusal}')
        plain = np.flatnonzero(oddities == "") if "" in oddities else np.arange(len(sample))
        for batch in rows.made_up(data, sample, self._g, plain):
            parts += self._score(batch)
        self._rows = _Scored(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
        self._require_equal_scores()

    def decided(self, *, forgive_rounding: bool) -> Prediction:
        """The prediction, once its decisions equal the original's.

        An original in float32 puts a tie a little to one side of its threshold, so ours may move that far.
        """
        prediction, found = self._prediction, self._rows
        ours, theirs = found.our_decisions, found.their_decisions
        known = ~np.isnan(theirs)
        is_tie = np.zeros(len(ours), dtype=bool)
        if prediction.choice is None and (threshold := prediction.threshold) is not None:
            scores = found.ours[:, 0]
            is_tie = np.abs(scores - threshold) <= self._tolerance * max(1, abs(threshold))
            near = is_tie & known & (ours != theirs)
            moved = [
                (at_least if bad else above)(x) for x, bad in zip(scores[near], theirs[near], strict=True)
            ]
            best = min([threshold, *moved], key=lambda cut: ((scores >= cut) != theirs)[known].sum())
            prediction, ours = replace(prediction, threshold=float(best)), (scores >= best).astype(float)
        elif prediction.choice is None and known.any():
            chosen = found.ours[np.arange(len(ours)), np.where(known, theirs, 0).astype(int)]
            is_tie = found.ours.max(axis=1) - chosen <= self._tolerance
        if (wrong := known & (ours != theirs) & ~(is_tie & forgive_rounding)).any():
            raise self._disagreement(wrong, "another prediction at the score", found.ours.max(axis=1))
        return prediction

    def _ours(self, frame: pd.DataFrame) -> dict[str, Matrix]:
        """In two batches, which shows up a model whose scores depend on the other rows."""
        table = rows.as_fed(frame, self._g.columns)
        halves = [
            self._runner.on_table(x) for x in (table[: len(table) // 2], table[len(table) // 2 :]) if len(x)
        ]
        return {name: np.concatenate([half[name] for half in halves]) for name in halves[0]}

    def _oddities(self, sample: pd.DataFrame) -> NDArray[Any]:
        """For each row, a thing about it that the original may refuse, or the empty text."""
        ours = self._ours(sample)
        tests = {"no score": ~np.isfinite(ours.pop("dq_score")).all(axis=1)}
        tests |= {name: found[:, 0] > 0 for name, found in ours.items() if name != "dq_flag"}
        for name, cells in sample.items():
            tests[f"null {name}"] = cells.isna().to_numpy()
            if cells.dtype.kind == "f":
                tests[f"huge {name}"] = np.abs(cells.to_numpy()) > np.finfo(np.float32).max
        names = np.array(list(tests), dtype=object)
        return np.array(
            [", ".join(names[odd]) for odd in np.column_stack(list(tests.values()))], dtype=object
        )

    def _score(self, batch: Batch) -> Iterator[_Scored]:
        """The original refuses a whole batch for one row, so then each group of rows is tried alone."""
        try:
            scores, predicted = self._original(batch.frame)
        except ModelError as refusal:
            self._refusal = str(refusal)
            names, counts = np.unique(batch.groups, return_counts=True)
            for name in names[np.argsort(-counts)][: 2 * len(self._g.columns) + 1] if len(names) > 1 else ():
                yield from self._score(batch.only(name))
            return
        found = self._ours(batch.frame)
        ours = found["dq_score"]
        theirs = ours if scores is None else scores
        if ours.shape != theirs.shape:
            raise Disagreement(f"it gives {ours.shape[1]} numbers a row, and the original {theirs.shape[1]}")
        answered: Any = np.isfinite(theirs).all(axis=1)
        decisions = np.where(answered, np.nan if predicted is None else predicted, np.nan)
        answered |= batch.kind == rows.SAMPLED
        parts = ours, theirs, found["dq_flag"][:, 0], decisions, [batch.kind] * len(ours), batch.places
        yield _Scored(*(np.asarray(part)[answered] for part in parts))

    def _require_equal_scores(self) -> None:
        """Large scores may differ more."""
        found = self._rows
        usual = np.abs(found.theirs[: self.count][np.isfinite(found.theirs[: self.count])])
        scale = max(1.0, usual.mean()) if usual.size else 1.0
        is_extreme = np.char.startswith(found.kinds, "extreme")
        tolerance = self._tolerance * np.where(is_extreme, _EXTREME_ROUNDING, 1)[:, None]
        wrong = ~np.isclose(found.ours, found.theirs, rtol=tolerance, atol=tolerance * scale, equal_nan=True)
        if wrong.any():
            first = tuple(np.argwhere(wrong)[0])
            raise self._disagreement(
                wrong.any(axis=1), f"{found.ours[first]:.9g} for the original's", found.theirs[:, first[1]]
            )

    def _disagreement(self, wrong: Any, what: str, numbers: Matrix) -> Disagreement:
        first = wrong.argmax()
        return Disagreement(
            f"{wrong.sum():,} of {len(wrong):,} rows differ, such as {self._rows.places[first]}, "
            f"which gets {what} {numbers[first]:.9g}"
        )
