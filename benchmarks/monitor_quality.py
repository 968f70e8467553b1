"""How well Monitor finds incidents: on NAB, on incidents planted in its series, and on synthetic metrics.

It trains on the first 30% of each series without labels, and judges the rest in time order. An incident is
found if any flag falls inside it. Flags outside incidents that are at most 12 rows apart are one false alarm.
The constants were chosen on NAB, and on incidents planted with other seeds in two thirds of its series. Every
third series, by name, is therefore reported apart.
"""

from collections.abc import Iterator
from types import ModuleType
from typing import Any
from unittest.mock import patch

import duckdb
import numpy as np
import pandas as pd

import dq_plugin as dq
from benchmarks.harness import DATA, figure
from benchmarks.monitor_incidents import plain_flags, planted, planted_minutes
from dq_plugin.monitoring import countries, engine, forecast, limit, plan
from dq_plugin.monitoring.grid import Observations
from dq_plugin.monitoring.learning import learn
from fixtures.series import daily_claims, minute_kpis

PUBLISHED: dict[str, dict[str, Any]] = {
    "LSTM and vote": {"forecast": "lstm"},
    "the paper's rule": {"rule": "paper"},
}
PLAIN_RISKS = (1e-4, 1e-5)
CONSTANTS = {
    forecast: "LEVEL_POINTS EVIDENCE",
    limit: "LOW_SHARE HIGH_SHARE TOP_SHARE MARGIN HEADROOM CAUTION ENOUGH",
    engine: "BLOCK SHORT_LEVEL_POINTS BURST_POINTS SLOW_DAYS AVERAGE_MARGIN NEWEST_SHARE CYCLES DOUBT_POINTS "
    "PEAKS PEAK_YEARS FEWEST_PEAKS AGAIN_SHARE",
    plan: "KNEE SWING BUSY EXTREME_HOURS PRIOR_POINTS SPREAD_SHARE NOISIER CLOSED_SHARE STUCK_CHANCE "
    "MOST_REPEATS",
    countries: "QUIET FEWEST_DAYS OVERLAP",
}

NAB = """
SELECT point.series, ts AS time, value, coalesce(epoch(start_ts), 0) AS incident
FROM points point LEFT JOIN windows ON point.series = windows.series AND ts BETWEEN start_ts AND end_ts
ORDER BY ALL
"""


def nab() -> pd.DataFrame:
    with duckdb.connect() as con:
        con.read_parquet(str(DATA / "series" / "nab.parquet")).create_view("points")
        con.read_csv(str(DATA / "series" / "nab_windows.csv")).create_view("windows")
        return con.sql(NAB).df()


def kpis(series: int = 8, days: int = 21) -> pd.DataFrame:
    return minute_kpis(series, days, seed=1).to_pandas().rename(columns={"kpi": "series", "minute": "time"})


def counts() -> pd.DataFrame:
    frame = daily_claims(seed=1).to_pandas(date_as_object=False)
    frame["incident"] = frame.planted * frame.planted.cumsum()
    return frame.rename(columns={"region": "series", "day": "time", "claims": "value"})


def split(frame: pd.DataFrame) -> pd.DataFrame:
    by_series = frame.groupby("series")
    return frame.assign(trains=by_series.cumcount() < (0.3 * by_series.time.transform("size")).astype(int))


def judged(frame: pd.DataFrame, **settings: Any) -> pd.DataFrame:
    """The last 70% of each series, with a `flag`."""
    frame = split(frame)
    fitted = dq.Monitor("time", "series", **settings).fit(frame[frame.trains], "value")
    return frame.assign(flag=fitted.predict(frame) == 1)[~frame.trains]


def judged_plainly(frame: pd.DataFrame, risk: float) -> pd.DataFrame:
    """The same, by a plain forecast with a tail limit."""
    parts = [
        own.assign(flag=plain_flags(own.value.to_numpy(float), own.trains.sum(), risk))[~own.trains]
        for _, own in split(frame).groupby("series")
    ]
    return pd.concat(parts)


def tally(flag: Any, incident: Any) -> tuple[int, int, int]:
    """A series' incidents found, incidents in all, and false alarms."""
    inside = incident > 0
    false = (np.diff(np.flatnonzero(flag & (incident == 0)), prepend=-13) > 12).sum()
    return len(set(incident[inside & flag])), len(set(incident[inside])), int(false)


def pooled(frame: pd.DataFrame) -> Any:
    return np.sum([tally(part.flag, part.incident) for _, part in frame.groupby("series")], axis=0)


def f1(counted: Any) -> float:
    return float(2 * counted[0] / sum(counted))


def report(job: str, frame: pd.DataFrame) -> None:
    found, incidents, false = counted = pooled(frame)
    share = frame.flag.mean()
    score = "void" if share > 0.05 else f"{f1(counted):.2f}"
    figure(job, f"F1 {score}; {found} of {incidents} found; {false} false; {share:.2%} flagged")


class Trial:
    """The default method on a set's arrays, with no database, so that it can run many times."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.engine, self.rows, self.training, self.labels = engine.Engine(vars(dq.Monitor())), {}, {}, {}
        for name, part in split(frame).groupby("series"):
            rows = Observations(part.time.to_numpy("M8[us]").astype(np.int64), part.value.to_numpy(float))
            self.rows[name], self.training[name] = rows, rows.part(part.trains.to_numpy())
            self.labels[name] = part.incident[~part.trains].to_numpy()
        self.watches = learn(self.engine, self.training, None)

    def f1(self, *, retrain: bool) -> float:
        counted = []
        for name, watch in (learn(self.engine, self.training, None) if retrain else self.watches).items():
            rows, labels = self.rows[name], self.labels[name]
            points = watch.plan.points(rows, 0, counts=False)
            scores = self.engine.advance(watch.plan, None, None, points, False)[1]["score"]
            places = np.searchsorted(points.slots, watch.plan.slots(rows.times[-len(labels) :]))
            counted.append(tally(scores[places] > 1, labels))
        return f1(np.sum(counted, axis=0))


def changes() -> Iterator[tuple[ModuleType, str, float]]:
    """Each constant, a quarter smaller and a quarter larger."""
    for module, names in CONSTANTS.items():
        for name in names.split():
            for value in (vars(module)[name] * factor for factor in (0.75, 1.25)):
                yield module, name, round(value) if isinstance(vars(module)[name], int) else value


def sensitivity(job: str, frame: pd.DataFrame) -> None:
    trial, moves = Trial(frame), {}
    usual = trial.f1(retrain=False)
    for module, name, value in changes():
        with patch.object(module, name, value):
            moves[f"{name} = {value:g}"] = trial.f1(retrain=module not in (limit, engine)) - usual
    worst = sorted(moves, key=lambda change: -abs(moves[change]))[:3]
    verdict = ", MISSED" * (abs(moves[worst[0]]) > 0.05)
    listed = "; ".join(f"{moves[change]:+.3f} with {change}" for change in worst)
    figure(
        f"{job}, largest moves of F1 in {len(moves)} changes by a quarter", f"{listed} (target 0.05{verdict})"
    )


def main() -> None:
    sets = {"Synthetic minute KPIs": kpis(), "Synthetic daily counts": counts()}
    if (DATA / "series").exists():
        real = nab()
        sets = {
            "NAB": real,
            "NAB with planted incidents": planted(real, seed=7),
            "Minutes of real noise with planted incidents": planted_minutes(real, seed=7),
        } | sets
    for job, frame in sets.items():
        report(job, results := judged(frame))
        if "Synthetic" not in job:
            report(f"{job}, every third series", results[results.groupby("series").ngroup() % 3 == 2])
            for risk in PLAIN_RISKS:
                report(f"{job}, a plain tail limit at a risk of {risk:g}", judged_plainly(frame, risk))
        if job == "NAB":
            for name, settings in PUBLISHED.items():
                report(f"NAB, {name}", judged(frame, **settings))
        sensitivity(job, frame)


if __name__ == "__main__":
    main()
