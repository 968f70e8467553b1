"""What the page needs to know of a model, as plain rows. `cards` draws them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from duckdb import BinderException, CatalogException, DuckDBPyConnection

from dq_plugin.catalog import Model
from dq_plugin.db.columns import Columns
from dq_plugin.db.fetching import row
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.sqlfiles import query
from dq_plugin.profiling import profile
from dq_plugin.profiling.names import meanings

Tuples = list[tuple[Any, ...]]

PROFILED_ROWS = 20_000
_CURVE_STEPS = 400
"""A ROC curve is thinned to its last point in each of so many steps along it, which is finer than a pixel."""
_BAND_P_VALUE = 0.005
"""Ten bands are ten tests, so one is off only at a tenth of the usual 5%."""


def named_for_people(con: DuckDBPyConnection, columns: Sequence[str]) -> set[str]:
    """Columns such as `doctor` or `seen_by`. With few values they count as codes, yet name people."""
    return {name for name, x in meanings(con, columns).items() if re.search("person|party|^name$", x.hint)}


def drawn(weight: str | None, by: str = "0") -> str:
    """The end of a query that keeps each row with a chance in proportion to its weight within its part."""
    if not weight:
        return ""
    lot, w = "hash(row_number() OVER ()) / 2 ** 64", f"try_cast({weight} AS DOUBLE)"
    return f" QUALIFY ({lot} * max({w}) OVER (PARTITION BY {by}) <= {w}) IS NOT false"


class Ranking(NamedTuple):
    """How well the score ranks the training rows, or the others."""

    trained: bool
    n: int
    auc: float
    gini: float
    gini_low: float | None
    gini_high: float | None
    ks: float
    curve: Tuples


class Drift(NamedTuple):
    feature: str
    n: int
    psi: float
    training_null_share: float
    null_share: float
    unseen_share: float
    p_value: float
    flag: bool


@dataclass(frozen=True)
class ModelQueries:
    con: DuckDBPyConnection
    model: Model

    def expression(self, role: str, text: str) -> str:
        """The SQL for the model's target or training filter, if its table still allows it."""
        return Columns(self.con, self.model.source, self._named("scored")).expression(role, text)[0]

    def score(self, bad: str, trained: str) -> tuple[int, int, int, int]:
        """Score the table for the queries that follow. Counts all, flagged, labelled and held-out rows."""
        diagnosis = "dq_diagnosis" if self.model.kind == "diagnosis" else "NULL"
        scored = self._named("scored")
        self.con.execute(
            query("reporting/scores", scored=scored, bad=bad, trained=trained, diagnosis=diagnosis)
        )
        counts = "count(*), count(*) FILTER (flag), count(bad), count(*) FILTER (NOT trained)"
        return row(self.con, f"SELECT {counts} FROM _dq_scores")

    def rankings(self) -> list[Ranking]:
        return [
            Ranking._make([*found, self.curve("dq_roc('_dq_part', bad, score)", _part(found[0]))])
            for found in self._rows(query("reporting/metrics"))
        ]

    def cross_validation(self) -> tuple[float, Tuples] | None:
        """The AUC and ROC curve of the scores that were held out while training, unless they are unknown."""
        (auc,) = row(self.con, f"SELECT auc FROM {self._named('quality')}")
        return None if auc is None else (auc, self.curve(self._named("roc")))

    def curve(self, roc: str, ctes: str = "") -> Tuples:
        step = f"floor({_CURVE_STEPS / 2} * (fpr + tpr))"
        return self._rows(f"{ctes} SELECT max(fpr), max(tpr) FROM {roc} GROUP BY {step} ORDER BY ALL")

    def calibration(self, trained: bool) -> Tuples:
        """Each band's mean score and bad rate, and whether they differ by more than chance."""
        return self._rows(
            f"{_part(trained)} SELECT mean_score, bad_rate, p_value < {_BAND_P_VALUE} "
            "FROM dq_calibration('_dq_part', bad, score) ORDER BY mean_score"
        )

    def labels_only_training_rows(self) -> bool:
        return bool(row(self.con, "SELECT bool_and(trained) FROM _dq_scores WHERE bad IS NOT NULL")[0])

    def score_range(self) -> tuple[float, float]:
        return row(self.con, "SELECT min(score), max(score) FROM _dq_scores WHERE isfinite(score)")

    def histogram(self, low: float, width: float, bins: int) -> Tuples:
        return self._rows(query("reporting/histogram", low=literal(low), width=literal(width), last=bins - 1))

    def diagnoses(self) -> Tuples:
        return self._rows("SELECT diagnosis, count(*) FROM _dq_scores GROUP BY 1 ORDER BY 2 DESC, 1")

    def drift(self, condition: str, weight: str | None) -> list[Drift]:
        """The flagged features first, and then by PSI. A row is drawn in proportion to its weight."""
        condition += drawn(weight)
        select = query(
            "reporting/drift", source=self.model.source, condition=condition, drift=self._named("drift")
        )
        return [Drift(*found) for found in self._rows(select)]

    @cached_property
    def profile(self) -> Tuples:
        """The training bins, but for those of columns that identify a person."""
        categories = [column.name for column in self.model.signature.inputs if column.categorical]
        personal = named_for_people(self.con, categories)
        with suppress(CatalogException, BinderException):  # The table may have gone.
            roles = profile(self.con, f"(FROM {self.model.source} LIMIT {PROFILED_ROWS})", categories)
            personal |= {name for name in roles if roles[name].is_personal}
        return [each for each in self._rows(f"FROM {self._named('profile')}") if each[0] not in personal]

    def woe(self) -> Tuples:
        return self._rows(query("reporting/woe", scorecard=self._named("scorecard")))

    def sensitivity(self) -> Tuples:
        view = self._named("sensitivity")
        return self._rows(f"SELECT input, importance, lower, upper, kept FROM {view} ORDER BY 2 DESC")

    def series_counts(self) -> tuple[int, int, int, int]:
        """A monitor's series, points, flags and incidents."""
        return row(
            self.con,
            f"SELECT count(DISTINCT [{self._series}]), count(*), count(*) FILTER (dq_flag), "
            f"(SELECT count(*) FROM {self._named('incidents')}) FROM {self._named('scored')}",
        )

    def latest_points(self, series: int, points: int) -> Tuples:
        columns = {role: identifier(self.model.settings[role]) for role in ("time", "value")}
        limits = {"most_series": series, "most_points": points}
        scored = self._named("scored")
        return self._rows(query("reporting/series", scored=scored, series=self._series, **columns, **limits))

    def records(self, view: str, largest: str, n: int) -> tuple[list[str], Tuples]:
        """The headings and the text of a view's first rows, by a column."""
        first = f"FROM {self._named(view)} ORDER BY {largest} DESC LIMIT {n:d}"
        found = self.con.sql(f"SELECT COLUMNS(*)::VARCHAR FROM ({first})")
        return found.columns, found.fetchall()

    @property
    def _series(self) -> str:
        return identifier(name) if (name := self.model.settings["series"]) else "NULL"

    def _named(self, suffix: str) -> str:
        return identifier(f"{self.model.name}_{suffix}")

    def _rows(self, select: str) -> Tuples:
        return self.con.execute(select).fetchall()


def _part(trained: bool) -> str:
    return f"WITH _dq_part AS (FROM _dq_scores WHERE trained = {literal(trained)})"
