"""Find records whose fields are each ordinary, but do not fit together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from dq_plugin.conversion.scores import log_odds
from dq_plugin.db.errors import DataError
from dq_plugin.methods.anomalies.corruption import ERRORS, corrupt
from dq_plugin.methods.anomalies.evidence import Evidence
from dq_plugin.methods.anomalies.frame import OFF_THE_VALUES, SAMPLING, TREES, Array, Frame
from dq_plugin.methods.base import Fitted, RecordMethod
from dq_plugin.training.data import TrainingData
from dq_plugin.training.prepare import Needs
from dq_plugin.training.settings import list_of, number, one_of, whole

_ERROR = one_of(*ERRORS)
_DRAFT_TREES = 40
_WILD, _STEEP = 7, 6


@dataclass(kw_only=True, eq=False, repr=False)
class Mismatch(RecordMethod):
    """Score rows by the log odds that one of their cells is wrong, given the others.

    It learns what amounts go with each code, and which codes go together. Gradient boosting then tells the
    real rows from copies with one error each. No labels are needed.

    Args:
        errors: The kinds of error in the copies: a cell `borrowed` from another row, a number `scaled` by
            3 to 100 either way, related numbers `inflated` (or deflated) together, two numbers `exchanged`,
            a code `mistyped`, a cell left `blank`.
        artificial: The copies of each real row.
        contamination: The share of the training rows that may be wrong themselves. A first pass finds the
            likeliest, and they are left out, or the trees would learn that such errors are normal.
        trees: The number of trees.
        leaves: The most leaves in each.
        sample: The most training rows to fetch. Counts and medians come from all the rows.
        seed: Fixes the sample, the copies and the trees.
        threshold: The score from which a row is flagged. By default it is learned.
        flag_rate: The share of training rows that a learned threshold flags.

    Example:
        `dq.train(con, "misfit", dq.Mismatch(), "services")`
    """

    name = "mismatch"
    allowed = SAMPLING | {
        "errors": _ERROR | list_of(_ERROR, "a list of them"),
        "artificial": whole(1, 20),
        "contamination": number(0, 0.5),
        "trees": TREES,
        "leaves": whole(2, 256),
    }
    needs = Needs(records=True)

    errors: Sequence[str] = tuple(ERRORS)
    artificial: int = 2
    contamination: float = 0.01
    trees: int = 150
    leaves: int = 20
    sample: int = 50_000
    seed: int = 0
    threshold: float | None = None
    flag_rate: float = 0.01

    def _fit(self, data: TrainingData) -> Fitted:
        errors = [self.errors] if isinstance(self.errors, str) else list(self.errors)
        frame = Frame.sampled(data, self.sample, self.seed)
        copies, sources = corrupt(frame, errors, int(self.artificial), int(self.seed))
        if not len(copies):
            raise DataError(
                f'None of the errors changes a row of "{data.table}". Allow others, or add columns that vary.'
            )

        data.progress("Learning what goes together")
        g, evidence = frame.g, Evidence(frame, self.contamination)
        features = g.concat([*evidence.against, *evidence.setting])
        rising = np.arange(features.width) < sum(each.width for each in evidence.against)
        # Where no spoilt row lies, the trees know nothing, and a few wild real ones would pass for normal.
        excess = g.log(evidence.excess + 1) + _STEEP * g.log(g.maximum(evidence.excess / _WILD, 1))

        data.progress("Telling real rows from spoilt ones")
        real, spoilt = frame.run(features), frame.run(features, copies)

        def among(trusted: Array) -> tuple[Array, Array]:
            return real[trusted], spoilt[trusted[sources] | ~trusted[sources].any()]

        if suspects := int(self.contamination * len(real)):
            tame = ~evidence.wild
            draft = self._boost(*among(tame), rising, _DRAFT_TREES, learning_rate=0.2)
            scores = draft.decision_function(real) + frame.run(excess)[:, 0]
            real, spoilt = among(
                tame & (np.argsort(np.argsort(scores, kind="stable")) < len(real) - suspects)
            )
        trees = self._boost(real, spoilt, rising, int(self.trees), learning_rate=0.1)

        g.output("dq_score", log_odds(g, trees, features) + excess - np.log(len(spoilt) / len(real)))
        evidence.explain()
        return Fitted(
            g,
            {
                "sampled_rows": len(frame.sample),
                "artificial_rows": len(copies),
                "wild_rows": int(evidence.wild.sum()),
            },
        )

    def _boost(self, real: Array, spoilt: Array, rising: Array, trees: int, learning_rate: float) -> Any:
        """Monotone constraints and large leaves keep the trees from learning single rows by heart."""
        rows = np.vstack([real, spoilt]) + OFF_THE_VALUES
        rows[:, np.isnan(rows).all(axis=0)] = 0
        return HistGradientBoostingClassifier(
            max_iter=trees,
            max_leaf_nodes=int(self.leaves),
            learning_rate=learning_rate,
            min_samples_leaf=min(40, len(real) // 10 + 1),
            l2_regularization=5,
            max_features=0.3,
            monotonic_cst=rising.astype(int),
            early_stopping=False,
            random_state=int(self.seed),
        ).fit(rows, np.repeat([0, 1], [len(real), len(spoilt)]))
