"""Classifier-adjusted density estimation: a row is unusual where the estimated density is low."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import logit
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

from dq_plugin.conversion.scores import log_odds
from dq_plugin.graph import Value
from dq_plugin.methods.anomalies.densities import BASES, Base
from dq_plugin.methods.anomalies.frame import (
    MAX_SAMPLE,
    OFF_THE_VALUES,
    SAMPLING,
    Array,
    Frame,
    Owned,
    joined,
)
from dq_plugin.methods.anomalies.step_functions import partial_effects
from dq_plugin.methods.base import Fitted, RecordMethod
from dq_plugin.training.data import TrainingData
from dq_plugin.training.settings import Allowed, number, one_of

_CLASSIFIERS: dict[str, Callable[[], Any]] = {
    "boosting": partial(
        HistGradientBoostingClassifier,
        max_iter=60,
        max_leaf_nodes=15,
        l2_regularization=1,
        early_stopping=False,
    ),
    "forest": partial(RandomForestClassifier, max_depth=3),
    "neighbours": partial(KNeighborsClassifier, n_neighbors=20),
}
_HAS_PROBABILITIES = Allowed(
    "a classifier with predict_proba", lambda x: hasattr(x, "predict_proba") and not isinstance(x, type)
)
_LARGEST_RATIO = 20


@dataclass(kw_only=True, eq=False, repr=False)
class Cade(RecordMethod):
    """Score rows by minus the logarithm of their density.

    Artificial rows are drawn from a known density, and a classifier learns to tell the real rows from them.
    Its odds correct that density toward the true one.

    Args:
        base: The known density of the numbers: `student`, `normal`, `marginal` or `uniform`. Categories and
            NULLs are always drawn according to their frequencies.
        classifier: `boosting`, `forest` (of depth 3), `neighbours`, or any unfitted scikit-learn classifier
            that gives probabilities and can be registered. One that overfits calls every training row normal.
        artificial: Up to 20, the artificial rows for each real one. Above that, their number.
        sample: The most training rows to fetch.
        seed: Fixes the sample, the artificial rows and the classifier.
        threshold: The score from which a row is flagged. By default it is learned.
        flag_rate: The share of training rows that a learned threshold flags.

    Reference: Friedland, Gentzel and Jensen, "Classifier-Adjusted Density Estimation for Anomaly Detection
    and One-Class Classification", SDM 2014. Habr article 812765 uses `base="uniform", classifier="forest"`.

    Example:
        `dq.train(con, "rare", dq.Cade(), "services")`
    """

    name = "cade"
    allowed = SAMPLING | {
        "base": one_of(*BASES),
        "classifier": one_of(*_CLASSIFIERS) | _HAS_PROBABILITIES,
        "artificial": number(0.1, MAX_SAMPLE),
    }

    base: str = "student"
    classifier: Any = "boosting"
    artificial: float = 1.0
    sample: int = 50_000
    seed: int = 0
    threshold: float | None = None
    flag_rate: float = 0.01

    def density(self, X: Any) -> Array:
        """The estimated density at each row, in the columns' own units. In SQL it is `exp(-dq_score)`."""
        return np.exp(-self.decision_function(X))

    def _fit(self, data: TrainingData) -> Fitted:
        frame = Frame.sampled(data, self.sample, self.seed)
        classifier, count = self._classifier(), self._artificial_rows(len(frame.sample))
        base = BASES[self.base](frame) if frame.numbers else None

        data.progress("Telling real rows from artificial ones")
        owners, features = joined(_features(frame))
        real = frame.run(features)
        artificial = frame.run(features, _draw(frame, base, count, np.random.default_rng(int(self.seed))))
        is_real = np.repeat([1, 0], [len(real), count])
        classifier.fit(np.vstack([real, artificial]) + OFF_THE_VALUES, is_real)

        def adjustment(rows: Array) -> Array:
            return np.asarray(-logit(classifier.predict_proba(rows)[:, 1].clip(1e-3, 1 - 1e-3)))

        surprise, effects = _base_surprise(frame, base)
        score = surprise - log_odds(frame.g, classifier, features) - np.log(count / len(real))
        frame.g.output("dq_score", score)
        effects.append((owners.tolist(), partial_effects(features, real, adjustment)))
        frame.explain(frame.by_input(effects))
        return Fitted(frame.g, {"sampled_rows": len(real), "artificial_rows": count})

    def _classifier(self) -> Any:
        classifier = (
            _CLASSIFIERS[self.classifier]() if isinstance(self.classifier, str) else clone(self.classifier)
        )
        settings = classifier.get_params()
        unseeded = [name for name in settings if name.endswith("random_state") and settings[name] is None]
        return classifier.set_params(**dict.fromkeys(unseeded, int(self.seed)))

    def _artificial_rows(self, real: int) -> int:
        return round(float(self.artificial) * (real if self.artificial <= _LARGEST_RATIO else 1))


def _features(frame: Frame) -> list[Owned]:
    """What the classifier sees: no NaN, and one scale throughout, so that any classifier will do."""
    parts: list[Owned] = [(frame.numbers, frame.g.fill(frame.standard, 0))] if frame.numbers else []
    parts += frame.missing_flags()
    for category in frame.categories:
        # Values are laid end to end by their shares, on a line whose standard deviation is 1.
        places = ((category.shares.cumsum() - category.shares / 2 - 0.5) * np.sqrt(12)).round(4)
        parts.append(([category.owner], category.take(places)))
    return parts


def _draw(frame: Frame, base: Base | None, count: int, random: np.random.Generator) -> pa.Table:
    columns = {}
    if base:
        numbers = base.draw(random, count) * frame.deviations + frame.medians
        numbers[random.random(numbers.shape) < frame.missing_shares] = np.nan
        columns = dict(zip(frame.numbers, numbers.T, strict=True))
    for category in frame.categories:
        columns[category.owner] = random.choice(
            category.keys.to_numpy(), count, p=category.counts / frame.data.n
        )
    return pa.table({frame.inputs[owner].name: values for owner, values in columns.items()})


def _base_surprise(frame: Frame, base: Base | None) -> tuple[Value, list[Owned]]:
    """Minus the log density that `_draw` draws from, and each input's part in it beyond the usual."""
    g, terms, effects = frame.g, [], list[Owned]()
    if base:
        missing, shares = g.is_missing(frame.x), frame.missing_shares
        terms += [base.surprise, g.where(missing, -np.log(shares), np.log(frame.deviations / (1 - shares)))]
        effects.append((frame.numbers, g.where(missing, -np.log(shares), base.effects)))
    for category in frame.categories:
        terms.append(-category.log_share)
        effects.append(([category.owner], category.shares @ np.log(category.shares) - category.log_share))
    return g.sum(g.concat(terms)), effects
