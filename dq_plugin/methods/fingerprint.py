"""A hash of a model's training rows, which tells later whether the table still holds them."""

import duckdb

from dq_plugin.catalog import Model
from dq_plugin.db.columns import Columns
from dq_plugin.db.errors import DqError
from dq_plugin.db.fetching import row
from dq_plugin.db.quoting import identifier
from dq_plugin.db.sqlfiles import query


def fingerprint(con: duckdb.DuckDBPyConnection, model: Model) -> str:
    """`SCHEME-HASH` of the inputs, target and weight of the training rows, in any order.

    DuckDB's hash function costs a fiftieth of MD5, but a release may change it. The scheme tells if it has.
    """
    columns = Columns(con, model.source, model.source)
    cells = [column.fed(identifier(column.name)) for column in model.signature.inputs]
    conditions = [columns.expression("where", model.training_filter or "true")[0]]
    if model.target is not None:
        target = columns.expression("target", model.target)[0]
        cells.append(target)
        conditions += [f"{target} IS NOT NULL"] * (model.kind != "anomaly")
    if weight := model.figures.get("weight"):
        cells.append(columns.expression("weight", weight)[0])
    rows = f"{model.source} WHERE {' AND '.join(conditions)}"
    return "{:04x}-{:016x}".format(
        *row(con, query("training/fingerprint", cells=", ".join(["0", *cells]), rows=rows))
    )


def is_unchanged(con: duckdb.DuckDBPyConnection, model: Model) -> bool | None:
    """Whether the table still holds just the rows that the model learned from, if that can be told."""
    if model.fingerprint is None:
        return None
    try:
        now = fingerprint(con, model)
    except (duckdb.ProgrammingError, duckdb.DataError, DqError):  # The table, or a column, has gone.
        return None
    return now == model.fingerprint if now[:4] == model.fingerprint[:4] else None
