"""The `Monitor` method."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import Any, ClassVar, Self

import numpy as np
from duckdb import DuckDBPyConnection
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from dq_plugin import catalog
from dq_plugin.catalog.connection import connect
from dq_plugin.db.errors import SettingError
from dq_plugin.db.sqlfiles import query
from dq_plugin.db.transactions import transaction
from dq_plugin.db.wording import counted
from dq_plugin.methods import frames
from dq_plugin.methods.base import Method
from dq_plugin.methods.summary import layout
from dq_plugin.monitoring.calendars import MONTH, WEEKLY
from dq_plugin.monitoring.grid import Key, Observations
from dq_plugin.monitoring.incremental import Watch, engine_for, score_unsettled
from dq_plugin.monitoring.learning import learn
from dq_plugin.monitoring.refreshing import Refreshed, catch_up
from dq_plugin.monitoring.source import Source, fetch, observations, threads
from dq_plugin.monitoring.span import without_strays
from dq_plugin.monitoring.store import Store
from dq_plugin.training.prepare import Request
from dq_plugin.training.settings import BOOLEAN, NONE, TEXT, Allowed, number, one_of, plain, whole

_CYCLES = {0: "no cycle", 1: "a daily cycle", 7: "a weekly cycle"}


@dataclass(eq=False, repr=False)
class Monitor(Method):
    """Watch metrics over time, and flag the points that earlier points do not explain.

    The forecast is a robust level with the calendar effects that training supports. The limit is learned
    from each series' own errors, and goes on learning as points arrive. Train it with the value as `target`.

    Args:
        time: The DATE, TIMESTAMP or TIMESTAMPTZ column.
        series: The column that tells several series apart.
        counts: Whether the values are counts: a step with no row is then 0, and rows of one step add up.
        min_change: A point this close to what was expected, in the value's own units, is never flagged.
        timezone: Whose wall clock a TIMESTAMPTZ's cycles follow. By default, the connection's.
        holidays: Whose public holidays the series keep, such as `"US"` or `"DE-BY"`. By default the country
            is guessed from the quiet days in training. `"none"` is for no holidays.
        forecast: `"lstm"` for the published method, in which an LSTM forecasts each point, and a GRU, an
            isolation forest, ABOD and CBLOF vote on it. `combine`, `votes` and `rule="paper"` imply it.
        combine: Flag what the LSTM's baseline `"or"` the vote flags, what one `"and"` the other does, or
            only what `"baseline"` or `"vote"` does. By default, `"or"`.
        votes: How many of the four detectors make an anomaly. By default, 2.
        rule: `"quiet"` alerts far out in the tail of earlier errors. `"paper"` alerts outside the 95% band.
        late: A change to a series' last `late` points is taken in without judging its history again.
        random_state: The seed of the published method's training.

    Attributes:
        graph_: The published method's ONNX file, with the networks and detectors.
        watches_: Each trained series' plan (step, calendar effects, transform) and note.

    Reference:
        Zhang and others, "Threshold-free Anomaly Detection for Streaming Time Series through Deep
        Learning", ICMLA 2021. The formulas of `forecast="lstm"` are a reconstruction.

    Example:
        `dq.train(con, "volume", dq.Monitor(time="day", counts=True), "daily_claims", target="claims")`
    """

    name = "monitor"
    kind = "series"
    allowed: ClassVar[Mapping[str, Allowed]] = {
        "time": TEXT | NONE,
        "series": TEXT | NONE,
        "counts": BOOLEAN,
        "min_change": number(0),
        "timezone": TEXT | NONE,
        "holidays": TEXT | NONE,
        "forecast": one_of("lstm") | NONE,
        "combine": one_of("or", "and", "baseline", "vote") | NONE,
        "votes": whole(1, 4) | NONE,
        "rule": one_of("quiet", "paper"),
        "late": whole(1),
        "random_state": whole(0, 2**32 - 1),
    }

    time: str | None = None
    series: str | None = None
    _: KW_ONLY
    counts: bool = False
    min_change: float = 0.0
    timezone: str | None = None
    holidays: str | None = None
    forecast: str | None = None
    combine: str | None = None
    votes: int | None = None
    rule: str = "quiet"
    late: int = 100
    random_state: int = 0

    def fit(self, X: Any, y: ArrayLike | str) -> Self:
        """Learn from a DataFrame. `y` is the name of its value column, or the values."""
        self._check_settings()
        with connect() as con:
            self._learn(con, _as_request(con, X, y))
        self._column = y if isinstance(y, str) else getattr(y, "name", None)
        return self

    def decision_function(self, X: Any, y: ArrayLike | str | None = None) -> NDArray[np.float64]:
        """Each row's `dq_score`, or NaN. Training rows from before the frame begins serve as its history."""
        check_is_fitted(self)
        with connect() as con:
            source = self._source(con, _as_request(con, X, self._column if y is None else y))
            given = observations(fetch(con, source.select()))
            rows = without_strays({key: _after(self._rows.get(key), own) for key, own in given.items()})
            last = max((int(each.times[-1]) for each in rows.values()), default=0)
            engine = engine_for(vars(self), self.graph_)
            _, results = score_unsettled(engine, self.watches_, rows, last, threads(con))
            con.register("_dq_results", results)
            select = query("monitoring/frame_scores", cells=source.cells, last=last)
            return np.asarray(con.sql(select).to_arrow_table()["score"].to_numpy())

    def predict(self, X: Any, y: ArrayLike | str | None = None) -> NDArray[Any]:
        """1 for each row that is flagged, and 0 for the others."""
        return (self.decision_function(X, y) > 1).astype(int)

    def _train(self, con: DuckDBPyConnection, name: str, request: Request, *, activate: bool) -> None:
        source, zone = self._learn(con, request)
        self._column = request.target
        columns = {"time": source.time, "series": source.series, "value": source.value}
        settings = plain(self.get_params()) | columns | {"target": request.target, "timezone": zone}
        figures = {
            "rows": sum(len(each.times) for each in self._rows.values()),
            "where": request.where,
            "series": len(self._rows),
        }
        request.progress("Scoring the history")
        with transaction(con):
            version = catalog.next_version(con, name)
            store = Store(con, name, version)
            store.create()
            store.save_watches(self.watches_)
            model = catalog.Model(
                name=name,
                version=version,
                method=self.name,
                kind=self.kind,
                source=source.relation.sql,
                target=request.target,
                training_filter=request.where,
                settings=settings,
                figures=figures,
                views=store.views(source),
            )
            catalog.store(con, model, self.graph_, activate=activate)
            scored = catch_up(con, model)
        self.version_, self.summary_ = version, _summarise(model, self.watches_, scored, active=activate)

    def _learn(self, con: DuckDBPyConnection, request: Request) -> tuple[Source, str | None]:
        source = self._source(con, request)
        where = "true" if request.where is None else source.columns.expression("where", request.where)[0]
        zone = source.zone(con, self.timezone)
        request.progress("Reading the table")
        self._rows = without_strays(observations(fetch(con, source.select(where))))
        request.progress("Learning each series")
        engine = engine_for(vars(self))
        self.watches_, self.graph_ = learn(engine, self._rows, zone), engine.graph
        return source, zone

    def _source(self, con: DuckDBPyConnection, request: Request) -> Source:
        if self.time is None or request.target is None:
            raise SettingError("A monitor needs the time column and the value to watch: --time and --target.")
        if request.features or request.exclude or request.categorical or request.weight:
            raise SettingError(
                "A monitor reads only its time, series and target. Leave out the other columns."
            )
        return Source.find(con, request.table, self.time, self.series, request.target)


def _as_request(con: DuckDBPyConnection, X: Any, y: ArrayLike | str | None) -> Request:
    if isinstance(y, str):
        return frames.as_request(con, X, None, None, {"target": y})
    return frames.as_request(con, X, y, None, {})


def _after(history: Observations | None, rows: Observations) -> Observations:
    if history is None:
        return rows
    earlier = history.times < rows.times[0]
    return Observations(
        np.append(history.times[earlier], rows.times), np.append(history.values[earlier], rows.values)
    )


def _described(plan: Any) -> str:
    step = (
        counted(plan.step // MONTH, "month") if plan.step >= MONTH else str(timedelta(microseconds=plan.step))
    )
    effects = ", ".join(term for term in getattr(plan, "tables", ()) if term not in ("hour", *WEEKLY))
    parts = [
        f"a step of {step.removesuffix(', 0:00:00')} and {_CYCLES[plan.period]}",
        "logged" * bool(plan.knee),
    ]
    return ", ".join(filter(None, [*parts, effects and f"effects of {effects}"]))


def _summarise(model: catalog.Model, watches: Mapping[Key, Watch], scored: Refreshed, *, active: bool) -> str:
    plans = [watch.plan for watch in watches.values()]
    kinds, holidays = Counter(map(_described, plans)), getattr(plans[0], "holidays", None)
    notes = Counter(watch.note for watch in watches.values() if watch.note)
    notes["too short to train on, and read like most others"] = model.figures["series"] - len(watches)
    lines = {
        "Series": "\n".join(f"{count:,} with {kind}" for kind, count in kinds.most_common()),
        "Holidays": holidays
        and holidays + ", guessed from the quiet days" * (not model.settings["holidays"]),
        "Clock": model.settings["timezone"],
        "History": "\n".join(f"{count:,} series {note}" for note, count in notes.most_common() if count),
        "Scored": f"{counted(scored.points, 'point')}, {scored.flags:,} flagged",
        "Warning": scored.warning,
    }
    return layout(model, lines, active=active)
