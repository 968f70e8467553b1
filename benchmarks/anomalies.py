"""Score synthetic services through each anomaly method's view, beside a fetch and scikit-learn's forest."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray
from sklearn.ensemble import IsolationForest

import dq_plugin as dq
from benchmarks.harness import THREADS, figure, race, scaled, timed

ROWS, CODES, UNSEEN_CODES = 5_000_000, 1400, 30
CATEGORIES, NUMBERS = ["code", "speciality", "region"], ["age", "units", "billed", "allowed", "paid"]
CHECKED_ROWS = 5000


def services(n: int) -> pa.Table:
    """Rows with a rare code do not train, so those codes are unseen."""
    random = np.random.default_rng(0)
    use = 1 / (10 + np.arange(CODES + UNSEEN_CODES))
    code, region = random.choice(len(use), n, p=use / use.sum()), random.integers(50, size=n)
    units = 1 + random.poisson(random.gamma(1, 2, len(use))[code])
    allowed = random.lognormal(4, 1, len(use))[code] * random.lognormal(0, 0.1, 50)[region] * units
    markup = random.lognormal(0.7, 0.3, n)

    def texts(prefix: str, numbers: NDArray[Any]) -> pa.Array:
        return pa.array([f"{prefix}{i:04d}" for i in range(len(use))]).take(numbers)

    return pa.table(
        {
            "code": texts("C", code),
            "speciality": texts("speciality ", (code + random.binomial(2, 0.1, n)) % 40),
            "region": texts("R", region),
            "age": random.normal(random.uniform(20, 80, len(use))[code], 10).clip(0).astype(int),
            "units": units,
            "billed": (allowed * markup).round(2),
            "allowed": (allowed * random.lognormal(0, 0.05, n)).round(2),
            "paid": (allowed * random.beta(16, 4, n)).round(2),
            # Reviewers confirm what is extreme in any way, so ForestNet has a use for its forest.
            "confirmed": pa.array(
                (markup > 4) | (allowed > 4000) | (units > 12), mask=np.arange(n) % 100 > 0
            ),
            "trains": code < CODES,
        }
    )


class Peer:
    """IsolationForest on the numbers and each code's position, with a slice of the rows for each core."""

    def __init__(self, con: DuckDBPyConnection) -> None:
        self.con = con
        rows = con.sql("FROM services WHERE trains LIMIT 100000").to_arrow_table()
        self.levels = {name: pc.unique(rows[name]) for name in CATEGORIES}
        self.forest = IsolationForest(random_state=0).fit(self.features(rows))

    def features(self, rows: pa.Table) -> NDArray[np.float32]:
        codes = [pc.index_in(rows[name], self.levels[name]).fill_null(-1) for name in CATEGORIES]
        return np.stack([x.to_numpy() for x in (*codes, *rows.select(NUMBERS))], axis=1, dtype=np.float32)

    def score(self) -> NDArray[np.float64]:
        rows = self.con.sql(f"SELECT {', '.join(CATEGORIES + NUMBERS)} FROM services").to_arrow_table()
        slices = (rows.slice(start, 50_000) for start in range(0, len(rows), 50_000))
        with ThreadPoolExecutor(THREADS) as pool:
            return -np.concatenate(
                list(pool.map(lambda x: self.forest.score_samples(self.features(x)), slices))
            )


def fetch_scores(con: DuckDBPyConnection) -> NDArray[np.float64]:
    return np.asarray(con.sql("SELECT dq_score FROM model_scored").to_arrow_table()["dq_score"])


def main() -> None:
    con = dq.connect(config={"threads": THREADS})
    con.register("generated", services(max(scaled(ROWS), 50_000)))
    con.execute("CREATE TABLE services AS FROM generated")
    con.unregister("generated")
    checked = con.sql(f"FROM services LIMIT {CHECKED_ROWS}").df()
    theirs, scores = timed(Peer(con).score, repeats=1)

    for method, target in ((dq.Isolation(), 3), (dq.Cade(), 3), (dq.ForestNet(), 3), (dq.Mismatch(), 4)):
        name, label = type(method).__name__, "confirmed" if isinstance(method, dq.ForestNet) else None
        train = partial(
            dq.train,
            con,
            "model",
            method,
            "services",
            target=label,
            features=CATEGORIES + NUMBERS,
            where="trains",
        )
        figure(f"{name}, train on {len(scores):,} rows", f"{timed(train, repeats=1)[0]:.1f} s")
        ours, found = timed(partial(fetch_scores, con), repeats=2)
        assert len(found) == len(scores)
        np.testing.assert_allclose(found[:CHECKED_ROWS], method.decision_function(checked), atol=1e-9)
        race(f"{name}, score {len(found):,} rows", ours, {"fetch and IsolationForest": theirs}, target)


if __name__ == "__main__":
    main()
