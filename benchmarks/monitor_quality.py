"""How well Monitor finds incidents: on the Numenta Anomaly Benchmark, and on synthetic KPIs and counts.

It trains on the first 30% of each series without labels, and judges the rest in time order. An incident is
found if any flag falls inside it. Flags outside incidents that are at most 12 rows apart are one false alarm.
"""

import copy
from collections.abc import Iterable
from typing import Any

import duckdb
import numpy as np
import pandas as pd

import dq_plugin as dq
from benchmarks.harness import DATA, figure
from fixtures.series import daily_claims, minute_kpis

VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "baseline alone": {"combine": "baseline"},
    "vote alone": {"combine": "vote"},
    "baseline and vote": {"combine": "and"},
    "the paper's rule": {"rule": "paper"},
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


def judged(frame: pd.DataFrame, variants: Iterable[str], *, together: bool) -> pd.DataFrame:
    """The last 70% of each series, with a column of flags for each variant."""
    by_series = frame.groupby("series")
    frame = frame.assign(trains=by_series.cumcount() < (0.3 * by_series.time.transform("size")).astype(int))
    parts = []
    for part in [frame] if together else (part for _, part in frame.groupby("series")):
        fitted = dq.Monitor("time", "series").fit(part[part.trains], "value")
        flags = {name: copy.copy(fitted).set_params(**VARIANTS[name]).predict(part) == 1 for name in variants}
        parts.append(part.assign(**flags)[~part.trains])
    return pd.concat(parts)


def tally(frame: pd.DataFrame, flag: str) -> tuple[int, int, int]:
    """Incidents found, incidents in all, and false alarms."""
    found = incidents = false = 0
    for _, part in frame.groupby("series"):
        inside = part.incident > 0
        found += part.incident[inside & part[flag]].nunique()
        incidents += part.incident[inside].nunique()
        false += int((np.diff(np.flatnonzero(part[flag] & ~inside), prepend=-13) > 12).sum())
    return found, incidents, false


def f1(found: int, incidents: int, false: int) -> float:
    return 2 * found / (found + incidents + false)


def report(job: str, frame: pd.DataFrame, variants: Iterable[str], *, together: bool = True) -> None:
    frame = judged(frame, variants, together=together)
    for name in variants:
        found, incidents, false = counted = tally(frame, name)
        share = frame[name].mean()
        score = "void" if share > 0.05 else f"{f1(*counted):.2f}"
        figure(
            f"{job}, {name}", f"F1 {score}; {found} of {incidents} found; {false} false; {share:.2%} flagged"
        )


def main() -> None:
    if (DATA / "series").exists():
        report("NAB in one monitor", nab(), VARIANTS)
        report("NAB in a monitor each", nab(), ["default"], together=False)
    report("Synthetic minute KPIs", kpis(), VARIANTS)
    report("Synthetic daily counts", counts(), VARIANTS)


if __name__ == "__main__":
    main()
