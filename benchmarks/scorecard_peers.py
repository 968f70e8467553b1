"""The peers of the scorecard and of dq_gini. They run in environments of their own, one job a process."""

import json
import subprocess
import sys
from typing import Any

import duckdb
import numpy as np

from benchmarks.harness import ROOT, THREADS, peer_python, timed


def ask(job: str, *arguments: object, group: str = "optbinning") -> Any:
    """The result of one of the jobs below, from the peers' environment."""
    command = [
        str(peer_python(group)),
        "-W",
        "ignore",
        "-m",
        __name__,
        job,
        json.dumps(arguments, default=str),
    ]
    done = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True)
    return json.loads(done.stdout.splitlines()[-1])


def gini(database: str, columns: list[str]) -> dict[str, dict[str, tuple[float, float]]]:
    """For each score column, each peer's seconds, fetch included, and its Gini."""
    import polars as pl
    import polars_ds
    import rapidstats
    from sklearn.metrics import roc_auc_score

    con = duckdb.connect(database, read_only=True)
    peers = {
        "scikit-learn": lambda rows: roc_auc_score(rows["bad"].to_numpy(), rows["score"].to_numpy()),
        "polars-ds": lambda rows: rows.select(
            polars_ds.query_roc_auc(pl.col("bad").cast(pl.UInt32), "score")
        ).item(),
        "rapidstats": lambda rows: rapidstats.metrics.roc_auc(rows["bad"], rows["score"]),
    }

    def run(peer: str, column: str) -> tuple[float, float]:
        fetch = f"SELECT bad, {column} AS score FROM scores"
        seconds, auc = timed(lambda: peers[peer](con.sql(fetch).pl()), 1 if peer == "scikit-learn" else 3)
        return seconds, 2 * auc - 1

    return {column: {peer: run(peer, column) for peer in peers} for column in columns}


def speed(database: str) -> dict[str, float]:
    """optbinning's seconds to train on its quickest setting and to score, fetch included, and its Gini."""
    from sklearn.metrics import roc_auc_score

    con = duckdb.connect(database, read_only=True)

    def train(jobs: int | None) -> Any:
        rows = con.sql("FROM loans").df()
        return _scorecard(rows, rows.pop("bad").to_numpy(), {"prebinning_method": "quantile"}, jobs)

    training, card = min(
        (timed(lambda: train(None), 1), timed(lambda: train(THREADS), 1)), key=lambda x: x[0]
    )
    scoring, scores = timed(lambda: card.predict_proba(con.sql("SELECT * EXCLUDE (bad) FROM loans").df()), 2)
    auc = roc_auc_score(con.sql("SELECT bad FROM loans").fetchnumpy()["bad"], scores[:, 1])
    return {"training": training, "scoring": scoring, "gini": 2 * auc - 1}


def quality(database: str) -> list[float]:
    """optbinning's test Gini on each split, with its default settings."""
    from sklearn.metrics import roc_auc_score

    con = duckdb.connect(database, read_only=True)
    rows = con.sql("FROM loans").df()
    bad, tests = rows.pop("bad").to_numpy(), np.stack(rows.pop("tests"), axis=1)
    cards = ((_scorecard(rows[~test], bad[~test], {}, None), test) for test in tests)
    return [2 * roc_auc_score(bad[test], card.predict_proba(rows[test])[:, 1]) - 1 for card, test in cards]


def explainable_boosting(file: str, pairs: int) -> dict[str, float]:
    """An explainable boosting machine's seconds to train, on every core, and its test Gini.

    It averages 2 models in place of its default 14, which take several times as long.
    """
    from interpret.glassbox import ExplainableBoostingClassifier
    from sklearn.metrics import roc_auc_score

    rows = duckdb.read_parquet(file).df()
    bad, test = rows.pop("bad"), rows.pop("test")
    machine = ExplainableBoostingClassifier(interactions=pairs, outer_bags=2, n_jobs=THREADS)
    seconds, _ = timed(lambda: machine.fit(rows[~test], bad[~test]), 1)
    return {
        "training": seconds,
        "gini": 2 * roc_auc_score(bad[test], machine.predict_proba(rows[test])[:, 1]) - 1,
    }


def _scorecard(rows: Any, bad: Any, binning: dict[str, str], jobs: int | None) -> Any:
    """Missing values are scored with their own bins, which optbinning does only when told."""
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    names = list(rows)
    process = BinningProcess(
        names,
        categorical_variables=[name for name in names if rows[name].dtype.kind not in "fi"],
        binning_fit_params=dict.fromkeys(names, binning),
        binning_transform_params={name: {"metric_missing": "empirical"} for name in names},
        n_jobs=jobs,
    )
    return Scorecard(process, LogisticRegression(max_iter=1000)).fit(
        rows, bad.astype(int), metric_missing="empirical"
    )


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
