"""A clean synthetic claims table, into which tests plant errors."""

import datetime as dt

import numpy as np
import pandas as pd

import dq_plugin as dq

TOWNS = {
    "Springfield": "IL", "Madison": "WI", "Portland": "OR", "Richmond": "VA", "Columbus": "OH",
    "Sacramento": "CA", "Tallahassee": "FL", "Albuquerque": "NM", "Minneapolis": "MN", "Louisville": "KY",
}  # fmt: skip
PRICES = {f"S{100 + 7 * i}": 20 * 1.35**i for i in range(20)}


def with_luhn(digits):
    total = sum(sum(divmod(int(x) * (2 - i % 2), 10)) for i, x in enumerate(reversed(digits)))
    return f"{digits}{-total % 10}"


def claims(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    patients = rng.permutation(n) % (n // 4)
    born = rng.integers(-12_000, 9_000, n // 4)
    # Each of a patient's four stays has a quarter of its own.
    quarter = pd.Series(patients).groupby(patients).cumcount().to_numpy()
    admitted = 19_000 + 90 * quarter + rng.integers(0, 60, n)
    town = rng.choice(list(TOWNS), n)
    service = rng.choice(list(PRICES), n)
    price = np.round([PRICES[x] for x in service] * rng.lognormal(0, 0.2, n), 2)
    quantity = rng.integers(1, 9, n)
    billed = np.round(price * quantity, 2)
    paid = np.round(billed * np.minimum(rng.uniform(0.5, 1.3, n), 1), 2)
    status = rng.choice(["paid", "denied", "pending"], n, p=[0.6, 0.3, 0.1])
    cards = [with_luhn(f"4{x}") for x in rng.integers(10**13, 10**14, n)]
    return pd.DataFrame(
        {
            "claim_id": [f"C{100_000 + i}" for i in range(n)],
            "patient_id": [f"P{10_000 + x}" for x in patients],
            "born": _dates(born[patients]),
            "admitted": _dates(admitted),
            "discharged": _dates(admitted + rng.geometric(0.3, n).clip(max=25)),
            "town": town,
            "state": [TOWNS[x] for x in town],
            "service_code": service,
            "price": price,
            "quantity": quantity,
            "billed": billed,
            "paid": paid,
            "owed": np.round(billed - paid, 2),
            "status": status,
            "denial_reason": np.where(status == "denied", rng.choice(["late", "uncovered"], n), None),
            "card_number": cards,
        }
    )


def _dates(days):
    return [dt.date(1970, 1, 1) + dt.timedelta(int(x)) for x in days]


def scanned(con, frame, name="t", **options):
    con.register("frame", frame)
    con.execute(f"CREATE OR REPLACE TABLE {name} AS FROM frame")
    con.unregister("frame")
    return dq.scan(con, name, **options)


def flagged(con, findings="t_findings"):
    """The kind and the suggestion of each flagged cell."""
    found = con.sql(f"SELECT key, column_name, kind, suggestion FROM {findings} WHERE dq_flag").fetchall()
    return {(key, column): (kind, suggestion) for key, column, kind, suggestion in found}


def dirty(seed=0):
    """The claims with one error of each kind, and what should be found: cell -> kind and suggestion."""
    frame, expected = claims(seed=seed), {}
    rows = iter(frame.index[(frame.status == "paid") & (frame.quantity > 1) & (frame.owed > 1)])

    def plant(column, change, kind, suggestion=lambda old: None):
        i = next(rows)
        old = frame.at[i, column]
        frame.at[i, column] = change(old)
        expected[frame.claim_id[i], column] = kind, suggestion(old)

    year = dt.timedelta(3653)
    plant("town", lambda x: x[:2] + x[3] + x[2] + x[4:], "spelling", str)
    plant("town", str.upper, "spelling", str)
    plant("town", lambda x: x + "\u200b", "garbled text", str)
    plant("status", lambda x: "N/A", "placeholder", lambda old: "")
    plant("status", lambda x: "reopened", "accepted values")
    plant("state", lambda x: "CA" if x != "CA" else "OR", "dependency", str)
    plant("patient_id", lambda x: x.replace("P1", "P") + "-B", "shape")
    plant("card_number", lambda x: x[:-1] + str((int(x[-1]) + 1) % 10), "check digit")
    plant("born", lambda x: dt.date(1800, 1, 1), "placeholder", str)
    plant("discharged", lambda x: x + year, "range")
    plant("discharged", lambda x: x - dt.timedelta(40), "order")
    plant("billed", lambda x: round(x + 10, 2), "sum", lambda old: f"{old:.2f}")
    plant("service_code", lambda x: None, "blank")
    plant("denial_reason", lambda x: "late", "not blank")
    return frame, expected
