"""dq_gini against scikit-learn, polars-ds and rapidstats, on synthetic scores in a DuckDB file."""

import math
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

import dq_plugin as dq
from benchmarks.harness import race, scaled, timed
from benchmarks.scorecard_peers import ask
from dq_plugin.db.fetching import value

TARGETS = {"rounded": 2, "distinct_": 1}


def main() -> None:
    rng, rows = np.random.default_rng(0), scaled(10_000_000)
    score = 1 / (1 + np.exp(1.6 - rng.normal(size=rows)))
    scores = pa.table({"bad": rng.random(rows) < score, "rounded": score.round(3), "distinct_": score})
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder) / "gini.duckdb"
        with dq.connect(database) as con:
            con.from_arrow(scores).create("scores")
        peers = ask("gini", database, list(TARGETS))
        with dq.connect(database, read_only=True) as con:
            for column, target in TARGETS.items():
                ours, gini = timed(partial(value, con, f"SELECT gini FROM dq_gini('scores', bad, {column})"))
                assert all(math.isclose(gini, theirs, abs_tol=1e-9) for _, theirs in peers[column].values())
                times = {peer: seconds for peer, (seconds, _) in peers[column].items()}
                race(f"dq_gini, {rows:,} {column.rstrip('_')} scores", ours, times, target)


if __name__ == "__main__":
    main()
