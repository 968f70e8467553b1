"""The stored SQL that any client runs, against orbital's SQL for the same pipelines, planning included."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import dq_plugin as dq
from benchmarks import orbital_peer
from benchmarks.harness import ROOT, peer_python, race, scaled, timed
from benchmarks.registered import synthetic


def main() -> None:
    rows = scaled(1_000_000)
    frame, bad = synthetic(max(rows, 5000), 10)
    with tempfile.TemporaryDirectory() as folder, dq.connect(engine="sql") as con:
        frame[:5000].assign(bad=bad[:5000]).to_parquet(training := str(Path(folder, "training.parquet")))
        con.from_df(frame[:rows]).create("t")

        def fetch(query: str) -> Any:
            return next(iter(con.sql(query).fetchnumpy().values()))

        for name in orbital_peer.PIPELINES:
            command = [str(peer_python("orbital")), "-m", orbital_peer.__name__, name, training]
            written = subprocess.check_output(command, cwd=ROOT, text=True)
            dq.register(con, "m", orbital_peer.fitted(name, training), table="t")
            ours, scores = timed(partial(fetch, "SELECT dq_score FROM m_scored"), 2)
            theirs, expected = timed(partial(fetch, f'SELECT "output_probability.1" FROM ({written})'), 2)
            assert np.mean(np.abs(scores - expected) < 1e-5) > 0.999
            race(f"plain SQL, {name}, {rows:,} rows", ours, {"orbital": theirs})


if __name__ == "__main__":
    main()
