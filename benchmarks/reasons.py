"""Reasons of 100 trees of 31 leaves, through SQL and fetched, against Woodelf and LightGBM."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from lightgbm import LGBMClassifier

import dq_plugin as dq
from benchmarks.harness import ROOT, THREADS, peer_python, race, scaled, timed
from benchmarks.registered import TRAINING_ROWS, synthetic

COLUMNS = 20
LIGHTGBM_SHARE = 25
"""LightGBM is far behind, so it runs on this fraction of the rows, and its time is scaled up."""


def compare(folder: Path) -> None:
    # Two of DuckDB's row groups, which are what its threads share out.
    rows = scaled(245_760)
    frame, outcome = synthetic(max(rows, TRAINING_ROWS), COLUMNS)
    model = LGBMClassifier(n_estimators=100, num_leaves=31, n_jobs=THREADS, verbose=-1)
    model.fit(frame[:TRAINING_ROWS], outcome[:TRAINING_ROWS]).booster_.save_model(folder / "model.txt")
    frame[:rows].to_parquet(folder / "rows.parquet")
    with dq.connect(folder / "reasons.duckdb") as con:
        con.execute("CREATE TABLE t AS FROM read_parquet(?)", [str(folder / "rows.parquet")])
        dq.register(con, "m", model, table="t")
        ours, _ = timed(lambda: con.sql("SELECT m_reasons(t) FROM t").to_arrow_table())
        every, found = timed(lambda: con.sql("SELECT unnest(m_contributions(t)) FROM t").to_arrow_table())
    values = found.to_pandas().to_numpy()

    some = frame[: rows // LIGHTGBM_SHARE]
    own, expected = timed(lambda: np.asarray(model.predict(some, pred_contrib=True)), 2)
    np.testing.assert_allclose(values[: len(some)], expected[:, :-1], atol=1e-9)
    files = [folder / name for name in ("model.txt", "rows.parquet", "values.npy")]
    command = [peer_python("woodelf"), "-m", "benchmarks.reasons_peer", *files]
    woodelf = float(subprocess.check_output(list(map(str, command)), cwd=ROOT, text=True).split()[-1])
    assert np.mean(np.abs(np.load(files[-1]) - values) < 1e-4) > 0.99

    for job, seconds in (("three reasons", ours), ("every contribution", every)):
        race(f"{job}, {rows:,} rows x {COLUMNS} columns", seconds, {"Woodelf": woodelf}, 3)
        race(f"{job}, the same", seconds, {"LightGBM": own * rows / len(some)}, 25)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        compare(Path(temporary))
