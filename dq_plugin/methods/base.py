"""What methods have in common. A new record method subclasses `RecordMethod` and writes `_fit`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import onnx
import pyarrow as pa
from duckdb import DuckDBPyConnection
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from dq_plugin import catalog
from dq_plugin.catalog.connection import connect
from dq_plugin.db.relations import find_relation
from dq_plugin.graph import Graph
from dq_plugin.graph.gaps import read_dates
from dq_plugin.graph.signature import Function
from dq_plugin.methods import frames
from dq_plugin.methods.fingerprint import fingerprint
from dq_plugin.methods.summary import summarise
from dq_plugin.runtime.runner import evaluate
from dq_plugin.training import settings, thresholds
from dq_plugin.training.data import TARGET, TrainingData
from dq_plugin.training.drift import profile
from dq_plugin.training.prepare import Needs, Request, prepare

SAMPLE_ROWS, SAMPLE_CELLS = 100_000, 30_000_000
"""The most rows that the threshold and the drift profile are taken from, and the most that memory holds."""


@dataclass(frozen=True)
class Fitted:
    """What a record method learns.

    Attributes:
        graph: It has the output `dq_score`, and may read fewer columns than it was offered. Unless it has
            `dq_flag` too, that is added from the threshold.
        figures: For `dq_models.figures`. Plain numbers and text among them are shown in the summary.
        tables: Each becomes the view `NAME_<key>`.
        threshold: The method's own, where it can do better than the one learned from the training scores.
        kind: What its score is, if the method's class cannot say.
        complete: The inputs that it never saw missing, if the training rows cannot tell.
    """

    graph: Graph
    figures: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, pa.Table] = field(default_factory=dict)
    threshold: float | None = None
    kind: catalog.Kind | None = None
    complete: Sequence[str] | None = None


class Method(BaseEstimator, ABC):  # type: ignore[misc]
    """Anything that `dq.train` can store.

    Attributes:
        kind: What its score is, which tells reports and audits how to treat it.
        allowed: What each setting may be. A subclass's table adds to those of its bases.
        version_: The version that training stored.
        summary_: What was used, left out and learned, for a person to read.
    """

    name: ClassVar[str]
    kind: ClassVar[catalog.Kind]
    allowed: ClassVar[Mapping[str, settings.Allowed]] = {}
    version_: int
    summary_: str

    def _check_settings(self) -> None:
        for cls in type(self).__mro__:
            settings.check(vars(self), vars(cls).get("allowed", {}))

    @abstractmethod
    def _train(self, con: DuckDBPyConnection, name: str, request: Request, *, activate: bool) -> None:
        """Fit, store a new version under this checked name, and set `version_` and `summary_`."""


class RecordMethod(Method):
    """A method that scores each row by itself.

    Attributes:
        graph_: The ONNX file.
        signature_: Its inputs and outputs.
        feature_names_in_: The columns that it reads.
        left_out_: The reason for each other column.
        threshold_: The score from which a row is flagged, or None if the method flags by another rule.
        figures_: The training figures.
        tables_: What the views `NAME_<key>` show, as DataFrames.
    """

    kind: ClassVar[catalog.Kind] = "anomaly"
    functions: ClassVar[tuple[Function, ...]] = ()
    allowed = thresholds.ALLOWED
    needs: Needs = Needs()
    threshold: float | None = None
    flag_rate: float = 0.01

    @abstractmethod
    def _fit(self, data: TrainingData) -> Fitted:
        """Learn from the rows, and write the graph."""

    def _request(self, request: Request) -> Request:
        """The request as this method's settings complete it, as by naming the columns that they mention."""
        return request

    def fit(
        self, X: Any, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None, **columns: Any
    ) -> Self:
        """Learn from a DataFrame. `features`, `exclude` and `categorical` are as for `dq.train`."""
        self._check_settings()
        with connect() as con, frames.errors_for_fit():
            self._learn(con, frames.as_request(con, X, y, sample_weight, columns))
        return self

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Each row's `dq_score`."""
        return self._output(X, "dq_score")[:, 0]

    def predict(self, X: Any) -> NDArray[Any]:
        """1 for each row that is flagged, and 0 for the others."""
        return self._output(X, "dq_flag")[:, 0].astype(int)

    def _output(self, X: Any, name: str) -> NDArray[np.float64]:
        check_is_fitted(self)
        with connect() as con:
            inputs = frames.read_inputs(con.register("X", frames.as_frame(X)), "X", self.signature_.inputs)
        return evaluate(onnx.load_from_string(self.graph_), inputs, [name])[name]

    def _train(self, con: DuckDBPyConnection, name: str, request: Request, *, activate: bool) -> None:
        model, tables = self._learn(con, request)
        request.progress("Storing the model")
        model = replace(model, name=name, source=find_relation(con, request.table).sql)
        self._store(con, replace(model, fingerprint=fingerprint(con, model)), tables, activate=activate)

    def _store(
        self, con: DuckDBPyConnection, model: catalog.Model, tables: Mapping[str, pa.Table], *, activate: bool
    ) -> None:
        model = replace(model, version=catalog.next_version(con, model.name)).showing(self.tables_)
        model = catalog.store(con, model, self.graph_, tables, activate=activate)
        self.version_, self.summary_ = model.version, summarise(model, active=activate)

    def _settings(self) -> dict[str, Any]:
        return {name: settings.plain(each) for name, each in self.get_params(deep=False).items()}

    def _learn(self, con: DuckDBPyConnection, request: Request) -> tuple[catalog.Model, dict[str, pa.Table]]:
        """Set the learned attributes, and return the model, as yet unnamed, and its tables."""
        request = self._request(request)
        # Fitting works on samples. On a busy machine, OpenMP's threads spin against each other and DuckDB's,
        # and make it ten times slower.
        with prepare(con, request, self.needs) as data, threadpool_limits(1):
            fitted = self._fit(data)
            graph = fitted.graph
            data.progress("Profiling the scores")
            size = min(SAMPLE_ROWS, SAMPLE_CELLS // (len(graph.columns) or 1))
            sample = data.sample(size, where=data.weighed, inputs=graph.columns)
            score = graph.outputs["dq_score"][1]
            scores = evaluate(graph.model({"dq_score": score}), sample)["dq_score"][:, 0]
            self.threshold_ = None
            if "dq_flag" not in graph.outputs:
                self.threshold_ = self._threshold(data, fitted, sample, scores)
                graph.output("dq_flag", score >= self.threshold_, "flag")
            table, cuts = profile(data, graph.columns, sample, scores)
            read_dates(graph)
            for name in data.complete(graph.columns) if fitted.complete is None else fitted.complete:
                graph.never_missing(name)
        self.graph_: bytes = graph.model().SerializeToString()
        self.signature_ = replace(graph.signature(), functions=self.functions)
        self.feature_names_in_ = np.array(list(graph.inputs), dtype=object)
        self.left_out_ = data.left_out
        self.figures_ = {
            **data.figures,
            **fitted.figures,
            "threshold": self.threshold_,
            "left_out": data.left_out,
        }
        self.tables_ = {key: each.to_pandas() for key, each in fitted.tables.items()}
        model = catalog.Model(
            method=self.name,
            kind=fitted.kind or self.kind,
            target=request.target,
            training_filter=request.where,
            threshold=self.threshold_,
            signature=self.signature_,
            settings=self._settings(),
            figures=self.figures_,
            drift_cuts=cuts,
        )
        return model, {**fitted.tables, "profile": table}

    def _threshold(
        self, data: TrainingData, fitted: Fitted, sample: pa.Table, scores: NDArray[np.float64]
    ) -> float:
        for given in (self.threshold, fitted.threshold):
            if given is not None:
                return float(given)
        weights = data.weights(sample)
        if data.has_target:
            labelled = sample[TARGET].is_valid().to_numpy()
            bad = sample[TARGET].drop_null().to_numpy()
            if bad.any():
                return thresholds.for_best_f1(data.con, scores[labelled], bad, weights[labelled])
        return self._threshold_for_rate(data, scores, weights)

    def _threshold_for_rate(
        self, data: TrainingData, scores: NDArray[np.float64], weights: NDArray[np.float64]
    ) -> float:
        return thresholds.for_rate(scores, self.flag_rate, weights)


class ClassifierMethod(RecordMethod):
    """A record method whose score is the probability of the bad outcome."""

    kind = "probability"
    needs = Needs(target="outcome")
    classes_ = np.array([0, 1])

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The probabilities of good and of bad."""
        bad = self.decision_function(X)
        return np.column_stack([1 - bad, bad])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags(multi_class=False)
        return tags
