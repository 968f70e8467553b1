"""Score a model's table once, sort its rows into samples, and answer the document's queries."""

from collections import namedtuple
from enum import IntEnum
from functools import cached_property
from typing import Any

from duckdb import DuckDBPyConnection

from dq_plugin import catalog
from dq_plugin.db import types
from dq_plugin.db.columns import Columns
from dq_plugin.db.errors import DataError, ModelError, SettingError
from dq_plugin.db.fetching import column_types, value
from dq_plugin.db.intervals import interval_sql
from dq_plugin.db.quoting import identifier, literal, literals
from dq_plugin.db.relations import find_relation
from dq_plugin.db.sqlfiles import query
from dq_plugin.profiling import profile, protected
from dq_plugin.profiling.labels import LABEL_ROWS
from dq_plugin.reporting.queries import PROFILED_ROWS, Drift, ModelQueries, Tuples, drawn, named_for_people
from dq_plugin.reporting.validation.exposure import Exposure
from dq_plugin.reporting.validation.results import ENOUGH

Row = Any
"""A named tuple with a query's columns."""

MOST_PERIODS = 24
"""So many fit on a page. Years are never joined."""
MOST_GROUPS = 60
EXPECTED = 5
"""The customary least count that a cell of a chi-squared test must expect."""
POOLED = "(small groups)"


class Sample(IntEnum):
    DEVELOPMENT = 0
    HELD_OUT = 1
    OUT_OF_TIME = 2

    def __str__(self) -> str:
        return ("development", "held-out", "out-of-time")[self]


class Study:
    """The rows that the model learned from are for development. No test is ever made on those.

    Attributes:
        exposures: What the model and its challenger have seen, by name.
        samples: The counts of each sample that has rows.
        unseen: The sample to test, if there is one: the rows out of time, or else those held out.
        judged: The sample whose outcomes are shown: that one, or development if it has none.
        unit: The length of a period.
    """

    def __init__(
        self, con: DuckDBPyConnection, model: str, challenger: str | None, time: str | None, group: str | None
    ) -> None:
        self._con, self.time, self.group = con, time, group
        self.model = _validated(catalog.load(con, model))
        self.challenger = None if challenger is None else _rival(catalog.load(con, challenger), self.model)
        self.stored = ModelQueries(con, self.model)
        self._source = self.model.source
        self._columns = Columns(con, find_relation(con, self._source).name, self._source)
        self.columns = list(self._columns.types)
        self.exposures = {
            x.name: Exposure(con, x, self._source, self._columns) for x in (self.model, self.challenger) if x
        }
        self.exposure = self.exposures[self.model.name]
        self._bad = f"_dq_outcome(nullif({self._sql('target', self.model.target)}::DOUBLE, 'nan'))"
        self._weight = self._sql("weight", self.model.figures.get("weight"))
        self._sort_into_samples()
        self._score()
        self.samples = {Sample(x.sample): x for x in self._rows(query("validation/samples"))}
        if not any(x.n for x in self.samples.values()):
            raise DataError(f"No row of {self._source} has both a score and an outcome to validate it on.")
        self.unseen = max(self.samples) or None
        self.judged = max(sample for sample, x in self.samples.items() if x.n)
        if group and value(con, "SELECT count(DISTINCT grp) FROM _dq_studied") > MOST_GROUPS:
            raise DataError(
                f'group "{group}" has more than {MOST_GROUPS} values. Join them, as in --group "age >= 62".'
            )

    def _sort_into_samples(self) -> None:
        """Later rows get a sample of their own, unless they are a few that a random split left at the end."""
        trained, self._time = self.exposure.learned, "NULL::TIMESTAMP"
        if self.time is not None:
            given = self._sql("time", self.time)
            (kind,) = column_types(self._con, f"(SELECT {given} FROM {self._source})").values()
            if not types.is_moment(kind):
                raise DataError(
                    f'time "{self.time}" is {kind}, not a date. Cast it, as in "make_date(year, 1, 1)".'
                )
            self._time = f"CASE WHEN isfinite({given}) THEN {given}::TIMESTAMP END"
        parts = {"time": self._time, "trained": trained, "bad": self._bad, "source": self._source}
        (x,) = self._rows(query("validation/timeline", **parts))
        stand_alone = x.later == x.unseen or min(x.later_bads, x.later_goods) >= ENOUGH
        end = literal(x.development_end if stand_alone else None)
        self._sample = f"CASE WHEN {trained} THEN 0 WHEN {self._time} > {end}::TIMESTAMP THEN 2 ELSE 1 END"
        units = [unit for unit in ("year", "quarter", "month") if getattr(x, unit) <= MOST_PERIODS]
        self.unit = max(units, key=lambda unit: getattr(x, unit), default="year")
        self._period = f"date_trunc('{self.unit}', {self._time})"

    def _score(self) -> None:
        scale, rival = self.model.figures.get("grades"), self.challenger
        parts = {
            "source": self._source,
            "sample": self._sample,
            "bad": self._bad,
            "time": self._time,
            "period": self._period,
            "group": self._sql("group", self.group),
            "weight": self._weight,
            "known_to_challenger": self.exposures[rival.name].learned if rival else "true",
            "apply": identifier(f"{self.model.name}_apply"),
            "grade": f"list_position({literals(scale)}, dq_grade) - 1" if scale else "0",
            "twice": f"{identifier(f'{rival.name}_apply')}('_dq_once')" if rival else "_dq_once",
        }
        self._con.execute(query("validation/rows", **parts))
        if not scale:
            band = interval_sql("score", self.band_edges, missing="NULL")
            self._con.execute(f"UPDATE _dq_studied SET grade = {band}")

    @cached_property
    def band_edges(self) -> list[float]:
        """Between tenths of the development rows, for a model that has no grades."""
        bands = self._rows("SELECT min_score FROM dq_gains('_dq_part', bad, score) ORDER BY 1", "sample = 0")
        return [x.min_score for x in bands[1:]]

    def calibrated_on(self, model: catalog.Model) -> int | None:
        """How many of the tested rows set a model's level, or None if that cannot be told."""
        if (rows := self.exposures[model.name].calibrated) is None:
            return None
        tested = f"{self._sample} = {self.judged:d} AND {self._bad} IS NOT NULL"
        return int(value(self._con, f"SELECT count(*) FROM {self._source} WHERE {rows} AND {tested}"))

    def protected_inputs(self) -> list[str]:
        return protected(self._con, [x.name for x in self.model.signature.inputs])

    def activations(self) -> list[Row]:
        return self._rows(
            "SELECT version, activated_at FROM dq_activations "
            f"WHERE name = {literal(self.model.name)} ORDER BY activated_at"
        )

    def trained_at(self, model: catalog.Model) -> Any:
        return value(
            self._con, f"SELECT trained_at FROM dq_models WHERE active AND name = {literal(model.name)}"
        )

    def reads(self, expression: str) -> list[str]:
        return self._columns.expression("expression", expression)[1]

    def identifies(self, expression: str) -> bool:
        """Whether it reads a column whose values may each belong to one person."""
        read = self.reads(expression)
        roles = profile(self._con, f"(FROM {self._source} LIMIT {PROFILED_ROWS})", read).values()
        identifying = any(x.is_personal or x.role in ("key", "entity", "free text") for x in roles)
        return identifying or bool(named_for_people(self._con, read))

    def quotes_rare_value(self, expression: str) -> bool:
        """Whether it holds, as a constant, text that few rows have in a column that it reads."""
        texts = [name for name in self.reads(expression) if types.is_text(self._columns.types[name])]
        parts = {"source": self._source, "fewest": LABEL_ROWS, "expression": literal(expression)}
        return any(self._rows(query("validation/quoted", column=identifier(x), **parts)) for x in texts)

    def view(self, key: str) -> list[Row]:
        """The rows of one of the model's own views, if it has it."""
        view = identifier(f"{self.model.name}_{key}")
        return self._rows(f"FROM {view}") if key in self.model.views else []

    def metrics(self) -> list[Row]:
        return self._rows("FROM dq_metrics('_dq_studied', bad, score, segment := sample) WHERE n > 0")

    def roc(self, sample: Sample) -> Tuples:
        return self.stored.curve("dq_roc('_dq_part', bad, score)", _part(f"sample = {sample:d}"))

    def gains(self) -> list[Row]:
        return self._rows("FROM dq_gains('_dq_part', bad, score)", f"sample = {self.judged:d}")

    @cached_property
    def tests(self) -> dict[str, Row]:
        """Those of `dq_rating_tests`. Without unseen outcomes there are none."""
        found = self._rows(
            "FROM dq_rating_tests('_dq_part', bad, score, grade, development := sample = 0)",
            f"sample IN (0, {self.judged:d})",
        )
        return {x.test: x for x in found}

    def backtest(self, sample: Sample) -> dict[int, Row]:
        found = self._rows("FROM dq_backtest('_dq_part', bad, score, grade)", f"sample = {sample:d}")
        return {x.grade: x for x in sorted(found, key=lambda x: x.grade)}

    def hosmer_lemeshow(self) -> Row | None:
        found = self._rows(query("validation/hosmer_lemeshow", sample=int(self.judged), expected=EXPECTED))
        return found[0] if found else None

    @property
    def is_weighted(self) -> bool:
        return any(x.is_weighted for x in self.samples.values())

    def drift(self, sample: Sample) -> list[Drift]:
        weight = self._weight if self.samples[sample].is_weighted else None
        return self.stored.drift(f"{self._sample} = {sample:d}", weight)

    def periods(self) -> list[Row]:
        parts = {
            "source": self._source,
            "period": self._period,
            "sample": self._sample,
            "condition": "true" + drawn(self._weight if self.is_weighted else None, by=self._sample),
            "drift": identifier(f"{self.model.name}_drift"),
        }
        return self._rows(query("validation/periods", **parts))

    def contest(self, *, unseen: bool) -> Row:
        """The counts of the judged rows that both models score, or of those among them that neither saw."""
        counts = "SELECT count(*) AS n, count(*) FILTER (bad) AS bads FROM _dq_part"
        return self._rows(counts, self._contested(unseen))[0]

    def comparison(self, *, unseen: bool) -> dict[str, Row]:
        found = self._rows("FROM dq_compare('_dq_part', bad, score, challenger)", self._contested(unseen))
        return {x.metric: x for x in found}

    def rival_curves(self, *, unseen: bool) -> list[Tuples]:
        rows = _part(self._contested(unseen))
        return [self.stored.curve(f"dq_roc('_dq_part', bad, {x})", rows) for x in ("score", "challenger")]

    def cutoffs(self) -> list[Row]:
        return self._rows(query("validation/cutoffs", sample=int(self.judged)))

    def decided(self) -> dict[bool, Row]:
        """The bad rates of the flagged rows and of the others, with Fisher's test of the difference."""
        found = self._rows(
            "SELECT grp, n, 1 - approved_share AS bad_rate, max(p_value) OVER () AS p_value "
            "FROM dq_fairness('_dq_part', flag, bad)",
            f"judged AND sample = {self.judged:d}",
        )
        return {x.grp: x for x in found}

    def fairness(self, sample: Sample) -> list[Row]:
        return self._rows(
            query("validation/fairness", sample=int(sample), fewest=ENOUGH, pooled=literal(POOLED))
        )

    def _contested(self, unseen: bool) -> str:
        both = f"judged AND sample = {self.judged:d} AND challenger IS NOT NULL"
        return both + " AND NOT known_to_challenger" * unseen

    def _sql(self, role: str, text: str | None) -> str:
        return "NULL" if text is None else self._columns.expression(role, text)[0]

    def _rows(self, select: str, part: str = "") -> list[Row]:
        found = self._con.execute(f"{_part(part) if part else ''} {select}")
        row = namedtuple("row", [column[0] for column in found.description])  # type: ignore[misc]
        return list(map(row._make, found.fetchall()))


def _part(condition: str) -> str:
    return f"WITH _dq_part AS (FROM _dq_studied WHERE {condition})"


def _validated(model: catalog.Model) -> catalog.Model:
    if model.kind != "probability":
        raise ModelError(
            f'A validation document needs the probability of a bad outcome. The score of "{model.name}" is '
            f'of the kind "{model.kind}". Leave out --model for the report on every model.'
        )
    if model.target is None:
        raise ModelError(
            f'Model "{model.name}" has no outcome to validate against. Register it with --target.'
        )
    return model


def _rival(challenger: catalog.Model, model: catalog.Model) -> catalog.Model:
    if challenger.name == model.name:
        raise SettingError(
            f'"{model.name}" cannot challenge itself. Give its other version a name: dq activate --alias.'
        )
    if challenger.kind not in ("probability", "prediction", "anomaly"):
        raise ModelError(
            f'A challenger\'s score must rise with risk. That of "{challenger.name}" is of the kind '
            f'"{challenger.kind}".'
        )
    return challenger
