"""A section of the page for each active model: which facts and cards its kind gets."""

from datetime import datetime

import duckdb

from dq_plugin.catalog import Model
from dq_plugin.db.wording import counted
from dq_plugin.reporting import cards
from dq_plugin.reporting.charts import Card, Table, figure
from dq_plugin.reporting.parts import Part
from dq_plugin.reporting.privacy import Privacy
from dq_plugin.reporting.queries import ModelQueries, named_for_people

MOST_SERIES = 4
MOST_POINTS = 1000


class Section(Part):
    """What the page says of a model. It has `drifted` if `NAME_drift` flags any input or the score."""

    def __init__(
        self, con: duckdb.DuckDBPyConnection, privacy: Privacy, model: Model, trained_at: datetime
    ) -> None:
        super().__init__(privacy)
        self.model, self.trained_at = model, trained_at
        self.drifted = False
        self._queries = ModelQueries(con, model)
        with self._attempt(f"the scores of {model.source}"):
            (self._add_series if model.kind == "series" else self._add_scores)()
        if "sensitivity" in model.views:
            with self._attempt("the sensitivity"):
                self.cards.append(cards.sensitivity(self._queries.sensitivity()))
        if "scorecard" in model.views:
            with self._attempt("the scorecard"):
                self.cards += cards.woe(self._queries.woe(), self._queries.profile, privacy)
        self.cards.sort(key=lambda card: card.wide)

    def _add_scores(self) -> None:
        model, queries = self.model, self._queries
        bad, trained, weight = "NULL", "true", None
        with self._attempt("results against the outcome"):
            # Rows that chose the bins which a card took over are not held out either.
            lent = [x["where"] for x in model.figures.get("lenders", ()) if x["table"] == model.source]
            if model.training_filter and all(lent):
                either = (queries.expression("where", each) for each in (model.training_filter, *lent))
                trained = f"({' OR '.join(either)})"
            if model.target and model.kind != "diagnosis":
                bad = queries.expression("target", model.target)
            if "weight" in model.figures:
                weight = queries.expression("weight", model.figures["weight"])
        n, flagged, labelled, held_out = queries.score(bad, trained)
        self.facts["Rows"] = f"{n:,}"
        if not n:
            return
        self.facts["Flagged"] = f"{flagged:,} ({flagged / n:.1%})"
        if labelled:
            self._add_outcomes()
        self.cards.append(cards.distribution(queries.score_range(), queries.histogram, model.threshold))
        if model.kind == "diagnosis":
            are_people = bool(named_for_people(queries.con, [model.target or ""]))
            self.cards.append(cards.diagnoses(queries.diagnoses(), self._privacy, are_people=are_people))
        drift = queries.drift(f"({trained}) IS NOT true" if held_out else "true", weight)
        self.drifted = any(each.flag for each in drift)
        # With no rows held out, the table is compared with itself, unless it has changed since.
        if held_out or self.drifted:
            self.facts["Largest PSI"] = f"{max(each.psi for each in drift):.3f}"
            self.cards.append(cards.drift(drift, "outside training" if held_out else "of the table"))
        self._add_records("Highest scores", "scored", "dq_score")

    def _add_outcomes(self) -> None:
        queries = self._queries
        # Without a filter, nothing tells the rows that were there at training from those added since.
        called = {True: "training rows" if self.model.training_filter else "all rows", False: "held-out rows"}
        rankings = queries.rankings()
        self.facts |= {f"Gini, {called[each.trained]}": figure(each.gini, ".3f") for each in rankings}
        if held_out := queries.cross_validation() if "roc" in self.model.views else None:
            self.facts["Gini, held out while training"] = figure(2 * held_out[0] - 1, ".3f")
        if rankings:
            self.cards.append(cards.roc(rankings, called, held_out))
        if self.model.kind == "probability":
            trained = queries.labels_only_training_rows()
            self.cards.append(cards.calibration(queries.calibration(trained), called[trained]))

    def _add_series(self) -> None:
        """The latest points of the series that were flagged last."""
        settings, counts = self.model.settings, self._queries.series_counts()
        self.facts |= {
            x: f"{n:,}" for x, n in zip(("Series", "Points", "Flagged", "Incidents"), counts, strict=True)
        }
        for rank, (name, n, latest) in enumerate(self._queries.latest_points(MOST_SERIES, MOST_POINTS), 1):
            title = settings["value"]
            note = f"The latest {len(latest):,} of " * (n > len(latest)) + f"{counted(n, 'point')}."
            if settings["series"] and self._privacy.rows:
                title += f", {settings['series']} {name}"
            elif settings["series"]:
                title += f", series {rank} of {counts[0]:,}"
                note += " A series' name may be personal, so it is shown only with --rows."
            self.cards.append(cards.series(title, note, latest))
        self._add_records("Latest incidents", "incidents", "started")

    def _add_records(self, title: str, view: str, largest: str) -> None:
        if rows := self._privacy.rows:
            self.cards.append(Card(title, "", Table(*self._queries.records(view, largest, rows)), wide=True))
