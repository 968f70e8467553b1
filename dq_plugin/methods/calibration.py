"""`dq.calibrate`: move a model's probabilities to a long-run rate, and give them grades."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import onnx
import pyarrow as pa
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import expit, logit

from dq_plugin import catalog
from dq_plugin.catalog.connection import ensure_enabled
from dq_plugin.db.columns import Columns
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import DataError, ModelError, SettingError
from dq_plugin.db.fetching import value
from dq_plugin.db.quoting import identifier
from dq_plugin.db.relations import find_relation
from dq_plugin.db.sqlfiles import query
from dq_plugin.db.transactions import transaction
from dq_plugin.graph import Graph, Value
from dq_plugin.graph.adopting import adopt
from dq_plugin.graph.appendix import rejoined
from dq_plugin.methods.summary import layout
from dq_plugin.training.data import WEIGHT
from dq_plugin.training.drift import with_moved_scores
from dq_plugin.training.prepare import Needs, Request, prepare
from dq_plugin.training.settings import NONE, check, mapping_to, number, plain

_MOST_SHIFT = 20.0
"""In log odds. A shift beyond it would leave probabilities that a double can no longer keep in order."""

_SHARE = number(0, 1, above=True, below=True)
_ALLOWED = {
    "rate": NONE | _SHARE,
    "threshold": NONE | _SHARE,
    "grades": NONE | mapping_to(number(0, 1, above=True), "each grade's highest probability, up to 1"),
}


@dataclass(frozen=True)
class Calibration:
    """What `calibrate` stored.

    Attributes:
        version_: The new version.
        shift_: What it adds to the log odds of the version before it.
        summary_: What changed, for a person to read.
    """

    version_: int
    shift_: float
    summary_: str


class _Scores(NamedTuple):
    """Distinct scores, with the count and the weight of the rows that have each."""

    score: NDArray[np.float64]
    n: NDArray[np.int64]
    weight: NDArray[np.float64]

    def shifted(self, shift: float) -> "_Scores":
        return self._replace(score=expit(logit(self.score) + shift)) if shift else self

    @property
    def mean(self) -> float:
        return float(np.average(self.score, weights=self.weight))


@with_default_settings
def calibrate(
    con: DuckDBPyConnection,
    name: str,
    *,
    rate: float | None = None,
    grades: Mapping[str, float] | None = None,
    table: str | None = None,
    where: str | None = None,
    weight: str | None = None,
    threshold: float | None = None,
    activate: bool = True,
) -> Calibration:
    """Store a new version of a probability model, whose mean score is a long-run rate, with grades.

    One constant is added to the log odds, so the rows keep their order, their reasons and their points.

    Args:
        name: The model. Its active version is the one that is calibrated.
        rate: The required mean of `dq_score`, such as 0.05. Without it, the scores do not change.
        grades: The master scale, for `dq_grade`: each grade's highest score, which for the last is 1.
            The default is the scale that the model has, if any.
        table, where, weight: The rows over which the mean is taken. The default is the training rows. Rows
            of the training table keep their weights, unless `weight` is "1".
        threshold: The new score at or above which a row is flagged. By default the same rows stay flagged.
        activate: Whether the model's functions and views switch to the new version.
    """
    check({"rate": rate, "grades": grades, "threshold": threshold}, _ALLOWED)
    if rate is None and grades is None and threshold is None:
        raise SettingError("Give a long-run rate, such as --rate 0.05, or grades, or both.")
    with transaction(ensure_enabled(con)):
        earlier = catalog.load(con, name)
        catalog.check_name(con, name)
        if earlier.kind != "probability":
            raise ModelError(
                f'Only the probability of a bad outcome can be calibrated. The score of "{earlier.name}" is '
                f'of the kind "{earlier.kind}".'
            )
        scale = earlier.figures.get("grades") if grades is None else _master_scale(grades)
        source = find_relation(con, table or earlier.source).sql
        if source == earlier.source:
            weight = weight or earlier.figures.get("weight")
        rows = Request(source, where=where, weight=weight)
        if table is None and where is None:
            rows = replace(rows, target=earlier.target, where=earlier.training_filter)
        scores = _scores(con, earlier, rows)
        shift = 0.0 if rate is None else _shift(scores, rate)

        graph = _graph(con, earlier, shift, scale, threshold)
        tables = catalog.load_tables(con, earlier)
        tables["profile"], cuts = with_moved_scores(
            tables["profile"], earlier.drift_cuts, partial(_moved, shift)
        )
        if scale:
            tables["grades"] = _grade_table(scale, scores.shifted(shift))
        if threshold is None and earlier.threshold is not None:
            threshold = _moved(shift, earlier.threshold)
        figures: dict[str, Any] = {**earlier.figures, "threshold": threshold, "grades": scale}
        if rate is not None:
            shift_before = earlier.figures.get("calibration", {}).get("shift", 0.0)
            figures["calibration"] = {
                "rate": rate,
                "shift": shift_before + shift,
                "own_mean": scores.shifted(-shift_before).mean,
                "mean_before": scores.mean,
                "rows": int(scores.n.sum()),
                "table": source,
                "where": rows.where,
                "weight": weight,
                "had_outcomes": _have_outcomes(con, earlier, rows),
                "from_version": earlier.version,
            }
        model = replace(
            earlier,
            version=catalog.next_version(con, name),
            threshold=threshold,
            signature=replace(graph.signature(), functions=earlier.signature.functions),
            figures=figures,
            drift_cuts=cuts,
        ).showing(key for key in tables if key != "profile")
        catalog.store(con, model, graph.model().SerializeToString(), tables, activate=activate)
    return Calibration(model.version, shift, layout(model, _lines(model, earlier, tables), active=activate))


def _have_outcomes(con: DuckDBPyConnection, model: catalog.Model, rows: Request) -> bool:
    """Whether the rate could have been taken from these rows. Today's applicants have no outcome yet."""
    columns = Columns(con, rows.table, rows.table)
    try:
        target = columns.expression("target", model.target or "NULL")[0]
    except DataError:
        return False
    where = columns.expression("where", rows.where or "true")[0]
    known = f"nullif({target}::VARCHAR, 'nan')"
    return bool(value(con, f"SELECT count({known}) FROM {rows.table} WHERE {where}"))


def _master_scale(grades: Mapping[str, float]) -> dict[str, float]:
    """The grades from best to worst."""
    scale = {str(grade): float(grades[grade]) for grade in sorted(grades, key=grades.__getitem__)}
    if len(set(scale.values())) < len(grades):
        raise SettingError(
            f"Each grade needs a name and a highest probability of its own, unlike {plain(grades)}."
        )
    if 1 not in scale.values():
        raise SettingError("The last grade must end at 1, so that every score has a grade.")
    return scale


def _scores(con: DuckDBPyConnection, model: catalog.Model, rows: Request) -> _Scores:
    needs = Needs("optional" if rows.target is None else "label", weights=True, given_inputs=True)
    with prepare(con, rows, needs) as data:
        counted = query(
            "training/scores",
            apply=identifier(f"{model.name}_apply"),
            rows=data.rows,
            weight=WEIGHT if data.has_weight else "1",
        )
        found = con.sql(counted).to_arrow_table()
    if not len(found):
        raise DataError(f'Model "{model.name}" gives none of these rows a score. Choose others with --table.')
    return _Scores(*(column.to_numpy() for column in found.columns))


def _shift(scores: _Scores, rate: float) -> float:
    lowest, highest = scores.shifted(-_MOST_SHIFT).mean, scores.shifted(_MOST_SHIFT).mean
    if not lowest <= rate <= highest:
        raise ModelError(
            f"No shift gives a mean of {rate:g}, only one from {lowest:.4g} to {highest:.4g}: a score of "
            "exactly 0 or 1 does not move. Fit a model that is less sure, such as trees with larger leaves."
        )
    return float(brentq(lambda shift: scores.shifted(shift).mean - rate, -_MOST_SHIFT, _MOST_SHIFT))


def _moved(shift: float, x: float) -> float:
    """A cut or threshold on the new scale. One that lies beyond every probability stays there."""
    return float(expit(logit(x) + shift)) if shift and 0 < x < 1 else x


def _graph(
    con: DuckDBPyConnection,
    model: catalog.Model,
    shift: float,
    scale: Mapping[str, float] | None,
    threshold: float | None,
) -> Graph:
    """The model's graph with its new score, grade and flag. Its other outputs pass through."""
    stored = rejoined(onnx.load_from_string(catalog.load_graph(con, model)))
    types = {each.name: each.type.tensor_type.elem_type for each in stored.graph.output}
    g = Graph(model.signature.inputs)
    prefix = adopt(g, stored, g.inputs)
    for x in model.signature.outputs:
        g.output(x.name, Value(g, prefix + x.name, x.width, types[x.name]), x.kind, x.labels)
    score = g.outputs["dq_score"][1]
    if shift:
        score = g.clip(score, 0, 1)
        score = g.sigmoid(g.log(score / (1 - score)) + shift)
        g.output("dq_score", score)
    if threshold is not None:
        g.output("dq_flag", score >= threshold, "flag")
    if scale:
        # A bin ends before its cut, and a grade at its bound. The place past the last grade is for no score.
        cuts = [math.nextafter(bound, math.inf) for bound in scale.values()][:-1]
        g.output("dq_grade", g.take([*range(len(scale)), -1], g.bin(score, cuts)), "label", list(scale))
    return g


def _grade_table(scale: Mapping[str, float], scores: _Scores) -> pa.Table:
    bounds = list(scale.values())
    total = partial(np.bincount, np.searchsorted(bounds, scores.score), minlength=len(bounds))
    weights = total(scores.weight)
    means = total(scores.weight * scores.score) / np.where(weights, weights, 1)
    return pa.table(
        {
            "grade": list(scale),
            "lower": [0.0, *bounds[:-1]],
            "upper": bounds,
            "n": total(scores.n).astype(np.int64),
            "share": weights / weights.sum(),
            "mean_score": pa.array(means, mask=weights == 0),
        }
    )


def _lines(model: catalog.Model, earlier: catalog.Model, tables: Mapping[str, pa.Table]) -> dict[str, str]:
    lines = {}
    if (done := model.figures.get("calibration")) and done["from_version"] == earlier.version:
        where = f" where {done['where']}" if done["where"] else ""
        unweighted = ", without the weights of training" if model.figures.get("weight") else ""
        weighted = f", weighted by {done['weight']}" if done["weight"] else unweighted
        lines["Rate"] = (
            f"The mean score goes from {done['mean_before']:.4g} to {done['rate']:g} on {done['rows']:,} "
            f"rows of {done['table']}{where}{weighted}."
        )
    if "grades" in tables:
        lines["Grades"] = ", ".join(f"{x['grade']} {x['share']:.1%}" for x in tables["grades"].to_pylist())
        lines["Grades"] += " of the rows"
    if model.threshold is not None:
        lines["Flag"] = f"From a score of {model.threshold:.4g}."
    return lines
