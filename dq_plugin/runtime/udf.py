"""The one UDF behind every model's fast form: `_dq_run(key, row(texts...), numbers...)`.

A database gets it from `native` as it opens. One that was open before the first `dq_plugin.connect` gets a
slower Arrow UDF instead.

DuckDB shows a UDF to the whole database instance, but keeps its Python function alive only while the
registering connection is open. So the function is a module's, which lives as long as the process, and it
finds a model by key. A connection holds the `Job`s that its TEMP macros call, and they go with it.
"""

from __future__ import annotations

import itertools
import os
import threading
from functools import cache
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import duckdb
from duckdb.func import FunctionNullHandling, PythonUDFType

from dq_plugin.db.errors import ModelError
from dq_plugin.runtime.job import Job
from dq_plugin.runtime.native import Extension

if TYPE_CHECKING:
    from dq_plugin.runtime.batches import Batch

_IN_EXTENSION = f"_dq_run_{os.urandom(4).hex()}"
"""An extension stays for good. If this module is imported afresh, the next one needs another name."""

_ON_ARROW = "_dq_run_arrow"
VOLATILE = "_once"
"""Ends the name of the UDF's volatile twin, for views: a filter on a score would otherwise compute it a
second time. Scalar functions call the plain one, as a window's ORDER BY takes nothing volatile."""

jobs: WeakValueDictionary[int, Job] = WeakValueDictionary()
_registering = threading.Lock()
_serial = itertools.count()


def install_extension() -> None:
    """Give the function's quicker form to each database that is opened from now on."""
    with _registering:
        _extension()


@cache
def _extension() -> Extension | None:
    try:
        return Extension(_score, {_IN_EXTENSION: False, _IN_EXTENSION + VOLATILE: True})
    except AttributeError:
        return None


def register(con: duckdb.DuckDBPyConnection, *, in_transaction: bool) -> str:
    """Make sure that the connection can call the UDF, and return its name."""
    with _registering, con.cursor() as cursor:
        if _exists(cursor, _IN_EXTENSION):
            return _IN_EXTENSION
        if in_transaction:
            # An open transaction sees nothing that a cursor adds. A rollback removes its own function yet
            # leaves the name taken, so each gets a new one.
            return _create(con, f"{_ON_ARROW}_{next(_serial)}")
        return _ON_ARROW if _exists(cursor, _ON_ARROW) else _create(cursor, _ON_ARROW)


def _exists(cursor: duckdb.DuckDBPyConnection, name: str) -> bool:
    try:
        cursor.execute(f"SELECT {name}{VOLATILE}(0, row()) LIMIT 0")
    except duckdb.CatalogException:
        return False
    return True


def _create(con: duckdb.DuckDBPyConnection, name: str) -> str:
    for suffix in (VOLATILE, ""):
        con.create_function(
            name + suffix,
            _score_arrow,
            return_type=duckdb.sqltype("DOUBLE[]"),
            type=PythonUDFType.ARROW,
            null_handling=FunctionNullHandling.SPECIAL,
            side_effects=bool(suffix),
        )
    return name


def _score(key: int, batch: Batch) -> Any:
    job = jobs.get(key)
    if job is None:
        raise ModelError("This model is not loaded on this connection. Call dq_plugin.enable(con).")
    return job(batch)


def _score_arrow(*arguments: Any) -> Any:
    import numpy as np
    import pyarrow as pa

    from dq_plugin.runtime.batches import Batch

    keys, texts, *numbers = (each.chunk(0) for each in arguments)
    rows, double = len(keys), pa.float64()
    results = _score(keys[0].as_py(), Batch.of_arrow(rows, numbers, texts.flatten()))
    starts = np.arange(0, results.size + 1, results.shape[1], dtype=np.int32)
    values = pa.Array.from_buffers(double, results.size, [None, pa.py_buffer(results)])
    return pa.Array.from_buffers(pa.list_(double), rows, [None, pa.py_buffer(starts)], children=[values])
