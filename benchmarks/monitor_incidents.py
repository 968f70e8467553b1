"""Real backgrounds from NAB with synthetic incidents that repeat, and the plain method to beat on them.

`incident` numbers the planted ones from 1. It is -1 in NAB's own windows, where a flag counts for nothing.
"""

from typing import Any

import numpy as np
import pandas as pd

MINUTES = pd.date_range("2024-01-01", periods=21 * 1440, freq="min")


def planted(nab: pd.DataFrame, seed: int) -> pd.DataFrame:
    """NAB's series as they are, with incidents added."""
    rng = np.random.default_rng(seed)
    series = (own.assign(incident=-np.sign(own.incident).astype(int)) for _, own in nab.groupby("series"))
    return pd.concat([_plant(own, rng) for own in series], ignore_index=True)


def planted_minutes(nab: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Three weeks of minutes: each series' real noise, on the real cycle of New York's taxis or on none."""
    rng, minute, parts = np.random.default_rng(seed), np.arange(len(MINUTES)), []
    taxi = nab.value[nab.series.str.endswith("nyc_taxi")].to_numpy()  # Its first 111 days are calm.
    for name, own in nab.groupby("series"):
        noise = (own.value - own.value.rolling(61, 1, center=True).median())[own.incident == 0].to_numpy()
        starts = rng.integers(0, len(noise) - 240, len(minute) // 240)
        noise = np.concatenate([noise[at : at + 240] * rng.lognormal(0, 0.15) for at in starts])
        cycle = np.interp(minute / 30 + rng.integers(0, 90) * 48, np.arange(len(taxi)), taxi)
        cycle = (cycle / cycle.mean()) ** rng.choice([0, 0.3, 1])
        value = rng.uniform(5, 30) * np.quantile(abs(noise), 0.99) * cycle + noise * np.sqrt(cycle)
        frame = pd.DataFrame({"series": name, "time": MINUTES, "value": value, "incident": 0})
        parts.append(_plant(frame, rng))
    return pd.concat(parts, ignore_index=True)


def _plant(series: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Spikes, dips and short shifts, of 1.5 to 6 times the background's largest error in 500 points."""
    value, incident = series.value.to_numpy(float, copy=True), series.incident.to_numpy(copy=True)
    level = series.value.rolling(25, 1, center=True).median().to_numpy()
    unit = np.quantile(abs(value - level)[incident == 0], 0.998)
    every = max(round(len(value) / rng.uniform(4, 20)), 500)
    for label, first in enumerate(range(0, len(value) - every + 1, every), 1):
        start = first + rng.integers(50, every - 50)
        during = slice(start, start + (length := int(np.clip(rng.lognormal(1.7, 1), 1, 40))))
        size = unit * 1.5 * 4 ** rng.random()
        size *= -1 if level[start] > size and rng.random() < 0.5 else 1
        shape = np.ones(length) if rng.random() < 0.5 else np.bartlett(length + 2)[1:-1]
        if not incident[during].any():
            value[during] += size * shape / shape.max()
            incident[during] = label
    return series.assign(value=value, incident=incident)


def plain_flags(values: Any, trained: int, risk: float) -> Any:
    """The median of the last 24 points, and an exponential tail above the 98th percentile of its errors.

    The tail is fitted again every 100 points, without the points that it flagged after training.
    """
    errors = abs(values - pd.Series(values).rolling(24, 1).median().shift().bfill().to_numpy())
    flags = np.zeros(len(values), bool)
    for start in range(trained, len(values), 100):
        known = errors[:start][~flags[:start]]
        high = np.quantile(known, 0.98)
        excess = np.maximum(known - high, 0).mean() / 0.02
        flags[start : start + 100] = errors[start : start + 100] > high + excess * np.log(0.02 / risk)
    return flags
