"""The scorecard method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from dq_plugin.db.errors import DataError
from dq_plugin.methods.base import ClassifierMethod, Fitted
from dq_plugin.methods.scorecard import card
from dq_plugin.methods.scorecard.bins import Binning, Prebins
from dq_plugin.methods.scorecard.categories import count_category
from dq_plugin.methods.scorecard.leaks import stop_at_leaks
from dq_plugin.methods.scorecard.numbers import count_number, cuts_of
from dq_plugin.methods.scorecard.recutting import recut
from dq_plugin.methods.scorecard.regression import variance_inflation
from dq_plugin.methods.scorecard.rows import WeightedRows
from dq_plugin.methods.scorecard.selection import design, require_some, screen, select
from dq_plugin.methods.scorecard.settings import ALLOWED, column_settings
from dq_plugin.training.data import TrainingData
from dq_plugin.training.prepare import Needs


@dataclass(kw_only=True, eq=False, repr=False)
class Scorecard(ClassifierMethod):
    """Supervised bins, weight of evidence, a logistic regression and points.

    `dq_score` is the probability of the bad outcome, and `dq_points` the sum of the row's bins' points.

    Parameters:
        trend: How the bad rate may move over a feature's bins: `ascending`, `descending`, `monotonic`
            (either), `peak`, `valley`, `none`, or `auto`, which is monotonic unless the data clearly turn.
            One for all the features, or a mapping from column to trend.
        min_bin_size: The smallest share of the rows in a bin; by default 0.5%, and 20 rows.
            Missing and special values are exempt, but no bin that is too small to trust earns credit.
        max_bins: The most bins of a feature, beside those of missing and special values.
        special: Values that get a bin each. A list for all the numbers, or a list for each column.
        cuts: For each column, the edges to use as they are.
        order: For each column of grades, its levels in order. Only neighbours then share a bin.
        raw: Numbers that enter the regression as they are.
        keep: Features that are never dropped, nor suspected of leaking the outcome.
        min_iv: A feature with a lower information value is dropped.
        max_p_value: A feature whose coefficient has a higher p-value is dropped, unless it is in `keep`.
        base_points: The points of a row with `base_odds`.
        base_odds: Goods to one bad.
        pdo: The points that double the odds.
        threshold: The probability from which a row is flagged. By default, that with the best F-measure.

    Attributes:
        tables_: `scorecard` has a row per bin, and `coefficients` a row per term of the regression.

    Reference:
        Siddiqi, Credit Risk Scorecards, Wiley, 2006.

    Example:
        >>> import pandas as pd
        >>> loans = pd.DataFrame({"late": [0] * 100 + [1] * 100})
        >>> model = Scorecard().fit(loans, [0] * 90 + [1] * 50 + [0] * 60)
        >>> model.tables_["scorecard"]["woe"].round(3).tolist()
        [1.099, -0.693, 0.0]
    """

    name = "scorecard"
    allowed = ALLOWED
    needs = Needs(target="outcome", weights=True)

    trend: str | Mapping[str, str] = "auto"
    min_bin_size: float | None = None
    max_bins: int = 12
    special: Sequence[float] | Mapping[str, Sequence[Any]] | None = None
    cuts: Mapping[str, Sequence[float]] | None = None
    order: Mapping[str, Sequence[Any]] | None = None
    raw: Sequence[str] = ()
    keep: Sequence[str] = ()
    min_iv: float = 0.0
    max_p_value: float = 0.5
    base_points: float = 600
    base_odds: float = 50
    pdo: float = 20
    threshold: float | None = None

    def _fit(self, data: TrainingData) -> Fitted:
        settings = column_settings(data, self._settings())
        keep = {column.name for column in settings if settings[column].keep}
        rows = WeightedRows(data)
        prebins: list[Prebins] = []
        cuts = cuts_of(rows, settings)
        for column, own in settings.items():
            data.progress(f"Counting {column.name}")
            prebins.append(
                count_category(rows, column, own)
                if column.categorical
                else count_number(rows, column, own, cuts[column])
            )
        if not prebins[0].unjoined().counts.any(axis=0).all():
            raise DataError("Every good row or every bad row has a weight of 0. Check --weight.")
        if data.chosen:
            stop_at_leaks(rows, prebins, keep)

        data.progress("Choosing bins")
        binnings = _weighed(rows, [each.binned() for each in prebins])
        data.left_out |= screen(binnings, keep, self.min_iv)
        binnings = [each for each in binnings if each.name not in data.left_out]
        require_some(rows, binnings)
        binnings = _weighed(rows, recut(rows, binnings))
        data.progress("Fitting the regression")
        terms, estimate, p_values = select(rows, binnings, keep, self.max_p_value)

        scale = card.Scale(float(self.base_points), float(self.base_odds), float(self.pdo))
        lines = card.characteristics(terms, estimate, scale)
        sample = matrix, bad, weights = design(rows, terms, rows.sample)
        scored = pa.table({"bad": bad, "score": estimate.coefficients @ matrix, "w": weights})
        gini = rows.run("SELECT gini FROM dq_gini('_dq_given', bad, score, weight := w)", scored)
        return Fitted(
            card.write_graph(lines, scale),
            {"train_gini": gini["gini"][0].as_py(), "bins": sum(len(each.points) for each in lines)},
            {
                "scorecard": card.scorecard_table(lines, rows.unit),
                "coefficients": card.coefficient_table(terms, estimate, p_values, variance_inflation(sample)),
            },
        )


def _weighed(rows: WeightedRows, binnings: list[Binning]) -> list[Binning]:
    """The binnings, with their WOE and IV set."""
    evidence = rows.per_bin("evidence", [each.counts for each in binnings])
    ends = np.cumsum([len(each.counts) for each in binnings])[:-1]
    woes, ivs = (np.split(evidence[name].to_numpy(), ends) for name in ("woe", "iv"))
    for binning, woe, iv in zip(binnings, woes, ivs, strict=True):
        binning.woe, binning.iv = binning.credited(woe), np.where(binning.believed, iv, 0.0)
    return binnings
