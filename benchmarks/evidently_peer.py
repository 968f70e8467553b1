"""Time Evidently's drift report, in its own environment, on current.parquet against reference.parquet."""

import time

import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset


def main() -> None:
    current, reference = (pd.read_parquet(f"{name}.parquet") for name in ("current", "reference"))
    for frame in (current, reference):
        for name in ("started", "ended", "admitted", "discharged", "born", "died"):
            frame[name] = pd.to_datetime(frame[name])
    times = []
    for _ in range(2):
        start = time.perf_counter()
        Report([DataDriftPreset()]).run(current, reference)
        times.append(time.perf_counter() - start)
    print(min(times))


if __name__ == "__main__":
    main()
