"""The scorecard method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from dq_plugin.db.errors import DataError
from dq_plugin.graph.signature import Input
from dq_plugin.methods.base import ClassifierMethod, Fitted
from dq_plugin.methods.scorecard import card
from dq_plugin.methods.scorecard.bands import banded
from dq_plugin.methods.scorecard.bins import Binning
from dq_plugin.methods.scorecard.counting import count_columns
from dq_plugin.methods.scorecard.inheriting import inherit
from dq_plugin.methods.scorecard.leaks import stop_at_leaks
from dq_plugin.methods.scorecard.pairs import MOST_FEATURES, Pair, choose_pairs, count_cells
from dq_plugin.methods.scorecard.partition import Floats
from dq_plugin.methods.scorecard.recutting import recut
from dq_plugin.methods.scorecard.regression import variance_inflation
from dq_plugin.methods.scorecard.rows import WeightedRows
from dq_plugin.methods.scorecard.scoring import write_graph
from dq_plugin.methods.scorecard.selection import design, require_some, screen, select
from dq_plugin.methods.scorecard.settings import ALLOWED, ColumnSettings, as_list, column_settings
from dq_plugin.training.data import TrainingData
from dq_plugin.training.inputs import leave_out_protected
from dq_plugin.training.prepare import Needs


@dataclass(kw_only=True, eq=False, repr=False)
class Scorecard(ClassifierMethod):
    """Supervised bins, weight of evidence, a logistic regression and points.

    `dq_score` is the probability of the bad outcome, and `dq_points` the sum of the row's bins' points.

    Parameters:
        trend: How the bad rate may move over a feature's bins: `ascending`, `descending`, `monotonic`
            (either), `peak`, `valley`, `none`, or `auto`, which is monotonic unless the data clearly turn.
            One for all the features, or a mapping from column to trend.
        min_bin_size: The smallest share of the rows in a bin; by default 0.5%, and 20 rows. Missing and
            special values are exempt, but a small bin never scores as safer than average.
        max_bins: The most bins of a feature, beside those of missing and special values.
        special: Values that each get their own bin. A list for all the numbers, or a list for each column. By
            default, codes such as -7 or 999999 that lie apart from a number's other values.
        cuts: For each column, the edges to use as they are.
        order: For each column of grades, its levels in order. Only neighbours then share a bin.
            Levels such as "2 years" need none.
        groups: For each column of categories, lists of levels that form one bin each. Other levels are
            grouped by bad rate.
        bins_from: A stored scorecard, or its name and version. Its features keep their bins, apart from those
            whose settings you change.
        pairs: The most two-way tables of points to add. Each must help on rows that it was not fitted to.
        raw: Numbers that enter the regression as they are.
        keep: Features that are never dropped, nor suspected of leaking the outcome. Columns such as sex or
            race are used only if named here or in `features`.
        min_iv: A feature with a lower information value is dropped.
        max_p_value: A feature whose coefficient has a higher p-value is dropped, unless it is in `keep`.
        base_points: The points of a row with `base_odds`.
        base_odds: The odds at `base_points`, as goods to one bad.
        pdo: The points that double the odds.
        threshold: The probability from which a row is flagged. By default, that with the best F-measure.

    Attributes:
        tables_: `scorecard` has a row per bin, and `coefficients` a row per term of the regression.
            `pairs`, if there are any, has a row per cell.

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
    groups: Mapping[str, Sequence[Sequence[Any]]] | None = None
    bins_from: str | tuple[str, int] | None = None
    pairs: int = 0
    raw: Sequence[str] = ()
    keep: Sequence[str] = ()
    min_iv: float = 0.0
    max_p_value: float = 0.5
    base_points: float = 600
    base_odds: float = 50
    pdo: float = 20
    threshold: float | None = None

    def _fit(self, data: TrainingData) -> Fitted:
        leave_out_protected(data, as_list(self.keep))
        settings = asked = column_settings(data, self._settings())
        if self.bins_from is not None:
            settings = inherit(data, asked, self._settings(), Scorecard()._settings())
        keep = {column.name for column in settings if settings[column].keep}
        rows = WeightedRows(data)
        prebins = count_columns(rows, settings)
        if not prebins[0].unjoined().counts.any(axis=0).all():
            raise DataError("Every good row or every bad row has a weight of 0. Check --weight.")
        if data.chosen:
            stop_at_leaks(rows, prebins, keep)

        data.progress("Choosing bins")
        alone = _weighed(rows, [each.binned() for each in prebins])
        data.left_out |= screen(alone, keep, self.min_iv)
        binnings = [each for each in alone if each.name not in data.left_out]
        require_some(rows, binnings)
        binnings = _weighed(rows, recut(rows, binnings))
        data.progress("Fitting the regression")
        terms, estimate, p_values = select(rows, binnings, keep, self.max_p_value)

        scale = card.Scale(float(self.base_points), float(self.base_odds), float(self.pdo))
        lines = card.characteristics(terms, estimate, scale)
        sample = matrix, bad, weights = design(rows, terms, rows.sample)
        logit = estimate.coefficients @ matrix
        tables = {
            "scorecard": card.scorecard_table(lines, rows.unit),
            "coefficients": card.coefficient_table(terms, estimate, p_values, variance_inflation(sample)),
        }
        pairs = self._pairs(rows, alone, asked, logit) if self.pairs else []
        if pairs:
            tables["pairs"] = card.pair_table(pairs, count_cells(rows, pairs), scale, rows.unit)
            tables["scorecard"] = card.with_cells(tables["scorecard"], tables["pairs"])
            logit += sum(pair.logits.take(pair.cells(rows.sample)) for pair in pairs)
        scored = pa.table({"bad": bad, "score": logit, "w": weights})
        gini = rows.run("SELECT gini FROM dq_gini('_dq_given', bad, score, weight := w)", scored)
        graph = write_graph(rows, lines, pairs, scale)
        data.left_out = {name: why for name, why in data.left_out.items() if name not in graph.inputs}
        figures = {"train_gini": gini["gini"][0].as_py(), "bins": sum(len(each.points) for each in lines)}
        return Fitted(graph, figures, tables)

    def _pairs(
        self,
        rows: WeightedRows,
        alone: list[Binning],
        settings: Mapping[Input, ColumnSettings],
        logit: Floats,
    ) -> list[Pair]:
        """A feature that adds nothing by itself may be in one, unless `min_iv` bars it."""
        dropped = rows.data.left_out
        ranked = sorted(alone, key=lambda each: (each.name in dropped, -each.iv.sum()))
        allowed = [x.prebins.column for x in ranked if x.iv.sum() >= self.min_iv or x.name not in dropped]
        features = banded(rows, {x: own for x, own in settings.items() if x in allowed[:MOST_FEATURES]})
        rows.data.progress("Choosing pairs")
        pairs = choose_pairs(rows, features, logit, int(self.pairs))
        names = ", ".join(pair.name for pair in pairs)
        rows.data.note(
            f"Pairs: {names}." if pairs else "No pair helps on held-out rows, so the card has none."
        )
        return pairs


def _weighed(rows: WeightedRows, binnings: list[Binning]) -> list[Binning]:
    """The binnings, with their WOE and IV set."""
    evidence = rows.per_bin("evidence", [each.counts for each in binnings])
    ends = np.cumsum([len(each.counts) for each in binnings])[:-1]
    woes, ivs = (np.split(evidence[name].to_numpy(), ends) for name in ("woe", "iv"))
    for binning, woe, iv in zip(binnings, woes, ivs, strict=True):
        binning.woe, binning.iv = binning.credited(woe), np.where(binning.believed, iv, 0.0)
    return binnings
