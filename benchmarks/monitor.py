"""Monitor's speed on synthetic minute KPIs: against PyOD, for many series, and as the history grows."""

from typing import Any

import duckdb
import numpy as np
import onnx
import pyarrow as pa
from pyod.models.abod import ABOD
from pyod.models.cblof import CBLOF
from pyod.models.iforest import IForest
from sklearn.cluster import KMeans

import dq_plugin as dq
from benchmarks.harness import figure, race, scaled, timed
from dq_plugin.monitoring.estimator import Monitor
from dq_plugin.monitoring.grid import Observations
from dq_plugin.monitoring.published import detectors
from dq_plugin.monitoring.published.series import run_graph
from dq_plugin.monitoring.published.windows import SPANS, cut_windows
from dq_plugin.runtime.sessions import Session
from fixtures.series import minute_kpis


def trained(con: duckdb.DuckDBPyConnection, rows: pa.Table, **settings: Any) -> Monitor:
    con.execute("CREATE OR REPLACE TABLE kpis AS FROM rows ORDER BY minute")
    return dq.train(con, "watch", Monitor("minute", "kpi", **settings), "kpis", target="value")


def refresh_time(con: duckdb.DuckDBPyConnection, rows: pa.Table) -> float:
    """The time to score these new rows. Each try is rolled back."""
    con.execute("INSERT INTO kpis FROM rows")

    def refresh() -> None:
        con.begin()
        assert vars(dq.refresh(con, "watch"))["points"] == len(rows)
        con.rollback()

    return timed(refresh)[0]


def against_pyod() -> None:
    """Ours is a whole refresh, with the writing. PyOD is handed its windows ready made."""
    history, new = 7 * 1440, max(scaled(20_000), 100)
    rows = minute_kpis(1, 8 + new // 1440)[: history + new]
    with dq.connect() as con:
        trained(con, rows[:history])
        default = refresh_time(con, rows[history:])
        monitor = trained(con, rows[:history], forecast="lstm")
        published = refresh_time(con, rows[history:])

    (plan,) = (watch.plan for watch in monitor.watches_.values())
    points = plan.points(
        Observations(rows["minute"].cast("int64").to_numpy(), rows["value"].to_numpy()), 0, counts=False
    )
    x, clock, places = plan.lay_out(points, np.empty(0), points.slots[0])
    windows = cut_windows(x, clock, places[history:], plan.rhythm, plan.scale)
    graph = onnx.load_from_string(monitor.graph_)
    constants = map(onnx.numpy_helper.to_array, graph.graph.initializer)
    known = next(each for each in constants if each.shape == (detectors.REFERENCES, 3 * SPANS)).copy()
    peers: list[Any] = [
        IForest(n_estimators=detectors.TREES, random_state=0).fit(known),
        ABOD(n_neighbors=detectors.NEIGHBOURS).fit(known),
        CBLOF(clustering_estimator=KMeans(detectors.CLUSTERS, n_init=1, random_state=0)).fit(known),
    ]
    theirs, (forest, abod, cblof) = timed(
        lambda: [peer.decision_function(windows.context) for peer in peers], 1
    )
    expected = [forest - peers[0].detector_.offset_, (-abod) ** -0.25, cblof]
    np.testing.assert_allclose(run_graph(Session(graph), windows)[2:], expected, rtol=1e-6)
    for name, ours in (("Monitor", default), ("Monitor with the LSTM and the vote", published)):
        race(f"{name}, score {new:,} points", ours, {"PyOD's forest, ABOD and CBLOF": theirs}, target=2)


def many_series() -> None:
    """Training includes scoring the whole table. numba has compiled by now, which favours one."""
    count = max(scaled(100), 2)
    rows = minute_kpis(count, 2)
    with dq.connect() as con:
        one = timed(lambda: trained(con, rows[: 2 * 1440]))[0]
        many = timed(lambda: trained(con, rows), 1)[0]
    result = f"one {one:.2g} s; {count} series {many:.2g} s; {many / one:.1f}x (target under 20x)"
    figure("Monitor, train on series of 2,880 points", result)


def long_history() -> None:
    times = []
    for days in (30, max(scaled(700), 31)):
        rows = minute_kpis(1, days)
        with dq.connect() as con:
            training = timed(lambda: trained(con, rows[:-60]), 1)[0]  # noqa: B023
            refresh = refresh_time(con, rows[-60:])
        times.append(f"after {len(rows):,} points {refresh * 1000:.0f} ms (training {training:.2g} s)")
    figure("Monitor, refresh 60 points", "; ".join(times))


def main() -> None:
    against_pyod()
    many_series()
    long_history()


if __name__ == "__main__":
    main()
