"""The one Arrow UDF behind every model's fast form: `_dq_run(key, numbers, texts)`.

DuckDB shows a UDF to the whole database instance, but keeps its Python function alive only while the
registering connection is open. So the function is a module's, which lives as long as the process, and it
finds a model by key. A connection holds the `Job`s that its TEMP macros call, and they go with it.
"""

from __future__ import annotations

import itertools
import threading
from typing import Any
from weakref import WeakValueDictionary

import duckdb
from duckdb.func import FunctionNullHandling, PythonUDFType

from dq_plugin.db.errors import ModelError
from dq_plugin.runtime.job import Job

_NAME = "_dq_run"
VOLATILE = "_once"
"""Ends the name of the UDF's volatile twin, for views: a filter on a score would otherwise compute it a
second time. Scalar functions call the plain one, as a window's ORDER BY takes nothing volatile."""

jobs: WeakValueDictionary[int, Job] = WeakValueDictionary()
_registering = threading.Lock()
_serial = itertools.count()


def register(con: duckdb.DuckDBPyConnection, *, in_transaction: bool) -> str:
    """Make sure that the connection can call the UDF, and return its name."""
    if in_transaction:
        # An open transaction sees nothing that a cursor adds. A rollback removes its own function yet
        # leaves the name taken, so each gets a new one.
        return _create(con, f"{_NAME}_{next(_serial)}")
    with _registering, con.cursor() as cursor:
        try:
            cursor.execute(f"SELECT {_NAME}(NULL, NULL, NULL) LIMIT 0")
        except duckdb.CatalogException:
            _create(cursor, _NAME)
    return _NAME


def _create(con: duckdb.DuckDBPyConnection, name: str) -> str:
    for suffix in (VOLATILE, ""):
        con.create_function(
            name + suffix,
            _run,
            return_type=duckdb.sqltype("DOUBLE[]"),
            type=PythonUDFType.ARROW,
            null_handling=FunctionNullHandling.SPECIAL,
            side_effects=bool(suffix),
        )
    return name


def _run(*arguments: Any) -> Any:
    import numpy as np
    import pyarrow as pa

    keys, numbers, texts = (each.chunk(0) for each in arguments)
    job = jobs.get(keys[0].as_py())
    if job is None:
        raise ModelError("This model is not loaded on this connection. Call dq_plugin.enable(con).")
    rows = len(keys)
    # The struct's buffer of NULLs comes first, and then each column's before its values.
    matrix = np.frombuffer(b"".join(numbers.buffers()[2::2])).reshape(-1, rows)
    results = job(matrix, pa.concat_arrays(texts.flatten() or [pa.nulls(0, pa.string())]))
    starts = np.arange(0, results.size + 1, results.shape[1], dtype=np.int32)
    values = pa.Array.from_buffers(pa.float64(), results.size, [None, pa.py_buffer(results)])
    return pa.Array.from_buffers(
        pa.list_(pa.float64()), rows, [None, pa.py_buffer(starts)], children=[values]
    )
