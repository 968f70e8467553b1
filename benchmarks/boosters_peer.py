"""Run in lleaves' environment, this saves its scores for the table `t` of a file, and prints its seconds."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import duckdb
import numpy as np

from benchmarks.harness import THREADS, timed

REPEATS = 7
_SLICE_ROWS = 16_384
"""A slice's matrix stays in the cache. That is quicker than one matrix, or than a list for each row."""


def by_slices(con: duckdb.DuckDBPyConnection, predict: Callable[[Any], Any], sql_type: str) -> Any:
    """Score the table `t` on every core while it is being fetched."""
    slices = con.sql(f"SELECT COLUMNS(*)::{sql_type} FROM t").to_arrow_reader(_SLICE_ROWS)
    with ThreadPoolExecutor(THREADS) as pool:
        scores = pool.map(lambda x: predict(np.asarray(x.to_tensor(null_to_nan=True))), slices)
        return np.concatenate(list(scores))


if __name__ == "__main__":
    import lleaves

    database, model_file, result = sys.argv[1:]
    model = lleaves.Model(model_file)
    model.compile()
    with duckdb.connect(database, read_only=True) as con:
        seconds, scores = timed(
            lambda: by_slices(con, lambda x: model.predict(x, n_jobs=1), "DOUBLE"), REPEATS
        )
    np.save(result, scores)
    print(seconds)
