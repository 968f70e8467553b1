"""Boosted trees on real loans through their view, against a fetch and then lleaves or XGBoost's predictor."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from xgboost import XGBClassifier

import dq_plugin as dq
from benchmarks.boosters_peer import REPEATS, by_slices
from benchmarks.harness import DATA, ROOT, THREADS, peer_python, race, scaled, timed

LOANS = DATA / "loans" / "lending_club.parquet"
NUMBERS = (
    "loan_amnt, term, int_rate, installment, annual_inc, dti, delinq_2yrs, inq_last_6mths, "
    "mths_since_last_delinq, open_acc, pub_rec, revol_bal, revol_util, total_acc"
)
"""Those that are known when a loan is granted. Eight have NULLs."""


def compare(folder: Path, trees: int, target: float) -> None:
    rows, path = scaled(1_000_000), folder / f"{trees}.duckdb"
    size = f"{trees} trees, {rows:,} rows x {len(NUMBERS.split())} numbers"
    with dq.connect(path) as con:
        con.read_parquet(str(LOANS)).to_view("loans")
        x: pd.DataFrame = con.sql(f"SELECT {NUMBERS} FROM loans").df()
        y = con.sql("SELECT loan_status LIKE '%Charged Off' AS bad FROM loans").df()["bad"]
        con.execute(
            f"CREATE TABLE t AS SELECT {NUMBERS} FROM loans, range({rows // len(x) + 1}) LIMIT {rows}"
        )
        con.execute("CHECKPOINT")

        def ours() -> Any:
            return con.sql("SELECT dq_score FROM m_scored").to_arrow_table()["dq_score"]

        booster = XGBClassifier(n_estimators=trees, n_jobs=THREADS).fit(x, y)
        dq.register(con, "m", booster, table="t")
        booster.get_booster().set_param({"nthread": 1})
        predict = booster.get_booster().inplace_predict
        theirs, expected = timed(
            lambda: by_slices(con, lambda x: predict(x, validate_features=False), "FLOAT"), REPEATS
        )
        seconds, scores = timed(ours, REPEATS)
        np.testing.assert_allclose(scores, expected, atol=1e-5)
        race(f"XGBoost, {size}", seconds, {"inplace_predict": theirs}, target)

        model = LGBMClassifier(n_estimators=trees, n_jobs=THREADS, verbose=-1).fit(x, y)
        model.booster_.save_model(folder / "model.txt")
        dq.register(con, "m", model, table="t")
        seconds, scores = timed(ours, REPEATS)
    files = [path, folder / "model.txt", folder / "scores.npy"]
    command = [peer_python("lleaves"), "-m", "benchmarks.boosters_peer", *files]
    theirs = float(subprocess.check_output(list(map(str, command)), cwd=ROOT, text=True))
    np.testing.assert_allclose(scores, np.load(files[-1]), atol=1e-12)
    race(f"LightGBM, {size}", seconds, {"lleaves": theirs}, target)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for count in (100, 500):
            compare(Path(temporary), count, 3)
