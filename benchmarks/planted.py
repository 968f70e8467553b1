"""Tables with known errors, for the anomaly methods' figures and tests."""

import numpy as np
import pandas as pd

from benchmarks.harness import DATA


def real_claims() -> pd.DataFrame:
    return pd.read_parquet(DATA / "medical" / "claims_planted.parquet")


def synthetic_stays(n: int, seed: int) -> pd.DataFrame:
    """Stays of at most 35 days, whose length and cost follow a procedure that a third of them lack."""
    random = np.random.default_rng(seed)
    procedure, ward = random.integers(30, size=n), random.integers(6, size=n)
    days = np.rint(random.lognormal(0.8 + procedure / 25, 0.6)).clip(0, 35)
    admitted = np.datetime64("2025-01-01") + random.integers(365, size=n)
    return pd.DataFrame(
        {
            "procedure": pd.Series(procedure).map("p{}".format).mask(random.random(n) < 1 / 3),
            "ward": pd.Series(ward).map("w{}".format),
            "admitted": admitted,
            "discharged": admitted + days.astype(int),
            "age": random.normal(70, 12, n).clip(18, 100).round(),
            "paid": (random.lognormal(7 + procedure / 10 + ward / 5, 0.5) * (1 + days) ** 0.5).round(2),
        }
    )


def synthetic_appointments(n: int, seed: int) -> pd.DataFrame:
    """Appointments with rare flags and a rare count, none of which is an error."""
    random = np.random.default_rng(seed)
    age = random.integers(95, size=n)
    shares = {"welfare": 0.1, "hypertension": 0.2, "diabetes": 0.07, "alcoholism": 0.03, "stroke": 0.005}
    flags = {name: (random.random(n) < share * age / 47).astype(int) for name, share in shares.items()}
    return pd.DataFrame(
        {
            "district": pd.Series(random.integers(40, size=n)).map("d{}".format),
            "age": age,
            "wait": np.rint(random.exponential(12, n) * (random.random(n) < 0.65)).astype(int),
            "handicaps": random.choice(4, n, p=[0.98, 0.018, 0.0017, 0.0003]),
            **flags,
        }
    )


def with_wild_values(
    rows: pd.DataFrame, column: str, value: float, count: int, seed: int
) -> tuple[pd.DataFrame, pd.Series]:
    """Put the value in some rows, and say which. For `discharged`, it is the stay in days."""
    wild = pd.Series(np.random.default_rng(seed).permutation(len(rows)) < count, rows.index)
    if column != "discharged":
        return rows.assign(**{column: rows[column].mask(wild, value)}), wild
    admitted, discharged = (pd.to_datetime(rows[name]) for name in ("admitted", "discharged"))
    return rows.assign(discharged=discharged.mask(wild, admitted + pd.Timedelta(days=value))), wild


def with_an_honest_kind(rows: pd.DataFrame, column: str, among: pd.Series, seed: int) -> pd.DataFrame:
    """Cut an amount to a tenth in one row in seventy, as where another insurer pays first: no error."""
    honest = among & (np.random.default_rng(seed).random(len(rows)) < 1 / 70)
    return rows.assign(**{column: rows[column].mask(honest, rows[column] / 10)})
