"""Cut numbers into bins of about equal size. The rule is the macro `_dq_intervals`, which `dq_psi` uses too.

A cut is a value of the data, and starts its bin. A very common value gets a bin of its own, and so does each
value if there are no more of them than bins. NULL, NaN and infinities play no part.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from dq_plugin.db.fetching import arrow_view


def equal_cuts(
    con: DuckDBPyConnection,
    columns: Sequence[NDArray[Any]],
    bins: int,
    weights: Sequence[NDArray[Any]] | None = None,
) -> list[list[float]]:
    """The rising cuts of each array, in one query. `weights` has an array for each of them."""
    if not len(columns):
        return []
    tables = []
    for i, column in enumerate(columns):
        values, positions = np.unique(np.asarray(column, dtype=np.float64), return_inverse=True)
        mass = np.bincount(positions, None if weights is None else weights[i]).astype(np.float64)
        tables.append(
            pa.table({"_dq_feature": np.full(len(values), i), "_dq_value": values, "_dq_mass": mass})
        )
    with arrow_view(con, "_dq_counted", pa.concat_tables(tables)):
        intervals = f"_dq_intervals('_dq_counted', {int(bins)}, NULL)"
        edges = con.execute(
            f"SELECT _dq_feature, _dq_lower + 0 FROM {intervals} WHERE isfinite(_dq_lower)"
        ).fetchall()
    cuts: list[list[float]] = [[] for _ in columns]
    for feature, edge in sorted(edges):
        cuts[feature].append(edge)
    return cuts
