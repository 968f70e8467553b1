"""Score Spark's rows with a stored model. The executors need dq-plugin, but not the database."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import onnx
import pyarrow as pa
from duckdb import DuckDBPyConnection

from dq_plugin import catalog
from dq_plugin.catalog.connection import connect, enable
from dq_plugin.db.errors import DataError, ModelError
from dq_plugin.graph.signature import Input
from dq_plugin.methods.frames import read_inputs
from dq_plugin.runtime.runner import Runner

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def register(spark: SparkSession, con: DuckDBPyConnection, name: str, *, version: int | None = None) -> Any:
    """Give a Spark session the SQL functions `NAME(struct(*))`, a row's score, and `NAME_flag(struct(*))`.

    Columns match by name, as in DuckDB. The functions keep this version until they are registered again.

    Args:
        version: The active one by default.

    Returns:
        The scoring function, for use on a DataFrame.
    """
    # PySpark's type stubs lack it.
    from pyspark.sql.functions import arrow_udf  # type: ignore[attr-defined]

    model = catalog.load(enable(con), name, version)
    if model.kind == "series":
        raise ModelError(
            f'Model "{model.name}" scores series, not single rows, so it is no function. '
            "Give Spark its results with dq publish --parquet."
        )
    graph, inputs = catalog.load_graph(con, model), model.signature.inputs

    def score(rows: pa.Array) -> pa.Array:
        return pa.array(_run(graph, "dq_score", inputs, rows), from_pandas=True)

    def flag(rows: pa.Array) -> pa.Array:
        return pa.array(_run(graph, "dq_flag", inputs, rows) != 0)

    spark.udf.register(f"{model.name}_flag", arrow_udf(flag, "boolean"))
    return spark.udf.register(model.name, arrow_udf(score, "double"))


def _run(graph: bytes, output: str, inputs: Sequence[Input], rows: pa.Array) -> Any:
    """DuckDB reads the batch, so that types, NULLs and errors are exactly those of the SQL functions."""
    if not pa.types.is_struct(rows.type):
        raise DataError("A model's function takes a whole row. Pass struct(*), or a struct of its inputs.")
    wanted = {column.name.lower() for column in inputs}
    batch = pa.Table.from_struct_array(rows)
    used = [i for i, name in enumerate(batch.column_names) if name.lower() in wanted]
    with _converter().cursor() as con:
        con.register("struct", batch.select(used or [0]))
        table = read_inputs(con, "struct", inputs)
    return _runner(graph, output).on_table(table)[output][:, 0]


@cache
def _converter() -> DuckDBPyConnection:
    """One for each worker process, on one thread, as Spark shares out the cores."""
    return connect(config={"threads": 1})


@lru_cache(maxsize=8)
def _runner(graph: bytes, output: str) -> Runner:
    return Runner(onnx.load_from_string(graph), [output], kernels=True)
