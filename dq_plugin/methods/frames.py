"""Let DataFrames in by way of DuckDB, so that they are read exactly as tables are."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from duckdb import DuckDBPyConnection
from numpy.typing import ArrayLike

from dq_plugin.db.columns import Columns
from dq_plugin.db.errors import DataError, DqError
from dq_plugin.db.quoting import identifier
from dq_plugin.graph.signature import Input
from dq_plugin.training.prepare import Request

_FOR_FIT = {
    r'--target "dq_target = (.*)"': r"fit(X, np.asarray(y) == \1)",
    r'target "dq_target"|--target( and --where)?': "y",
    r'weight "dq_weight"|--weight': "sample_weight",
    " with --where": "",
    r"--(features|categorical|exclude)(?=[.,]| if)": r"\1=",
}
"""What errors call the arguments of `dq train`, and what `fit` calls them."""


@contextmanager
def errors_for_fit() -> Iterator[None]:
    """Word the errors of training for someone who called `fit`."""
    try:
        yield
    except DqError as error:
        for pattern, wording in _FOR_FIT.items():
            error.args = (re.sub(pattern, wording, str(error)),)
        raise


def as_request(
    con: DuckDBPyConnection, X: Any, y: ArrayLike | None, weight: ArrayLike | None, columns: Mapping[str, Any]
) -> Request:
    """Register the frame, with its target and weights, as the table `X`."""
    frame = as_frame(X)
    roles = {}
    for role, values in (("target", y), ("weight", weight)):
        if values is not None:
            if len(array := np.asarray(values)) != len(frame):
                raise DataError(f"X has {len(frame):,} rows, but the {role} has {len(array):,}.")
            roles[role] = f"dq_{role}"
            frame[roles[role]] = array
    con.register("X", frame)
    return Request("X", **roles, **columns)  # type: ignore[arg-type]


def read_inputs(con: DuckDBPyConnection, table: str, inputs: Sequence[Input]) -> pa.Table:
    """A registered table's columns as a graph reads them."""
    Columns(con, table, identifier(table)).find_all(column.name for column in inputs)
    cells = (f"{column.fed(identifier(column.name))} AS {identifier(column.name)}" for column in inputs)
    return con.sql(f"SELECT {', '.join(cells)} FROM {identifier(table)}").to_arrow_table()


def as_frame(X: Any) -> pd.DataFrame:
    """An array's columns are called x0, x1 and so on, as scikit-learn calls them."""
    frame = X.copy(deep=False) if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
    return frame.rename(columns=lambda name: name if isinstance(name, str) else f"x{name}")
