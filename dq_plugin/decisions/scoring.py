"""`dq.score`."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from dq_plugin import catalog
from dq_plugin.catalog.connection import ensure_enabled
from dq_plugin.db.columns import Columns
from dq_plugin.db.connections import require_writable
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.errors import DataError, ModelError, SettingError
from dq_plugin.db.fetching import column_types, row
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.relations import find_relation
from dq_plugin.db.sqlfiles import query
from dq_plugin.db.transactions import transaction
from dq_plugin.db.urls import is_url
from dq_plugin.db.wording import counted, listed
from dq_plugin.decisions.log import Log, TableLog

_REASONS = "STRUCT(feature VARCHAR, value VARCHAR, effect DOUBLE)[]"


@dataclass(frozen=True)
class Scored:
    """What `score` did.

    Attributes:
        rows: How many rows it added to the log.
        skipped: How many the model had scored before, in any version.
    """

    model: str
    version: int
    log: str
    rows: int
    skipped: int

    def __str__(self) -> str:
        added = f"Added {counted(self.rows, 'row')} to {self.log}, by {self.model} version {self.version}."
        return added + (f" Skipped {self.skipped:,} that it already had." if self.skipped else "")


@with_default_settings
def score(
    con: DuckDBPyConnection,
    name: str,
    table: str,
    *,
    into: str,
    key: str | Sequence[str],
    where: str | None = None,
    inputs: bool = False,
    log_table: str = "decisions",
) -> Scored:
    """Score the rows that a model has not scored yet, and append the results to a log in one transaction.

    Args:
        name: The model, or an alias.
        table: A table or view.
        into: The log: a table of this database, or another database's SQLAlchemy URL. The first run makes it.
        key: The column or columns that identify a row.
        where: An SQL condition that picks the rows.
        inputs: Also log what the model read, as JSON, so that a decision can always be repeated.
        log_table: The log's name at a URL.
    """
    with transaction(ensure_enabled(con)), ExitStack() as stack:
        model = catalog.load(con, name)
        if model.kind == "series":
            raise ModelError(f'"{model.name}" is a monitor. It keeps its own results: use dq refresh.')
        relation = find_relation(con, table)
        columns = Columns(con, relation.name, relation.sql)
        columns.find_all(each.name for each in model.signature.inputs)
        key = columns.find_all(key)
        rows = f"(FROM {relation.sql} WHERE {columns.expression('where', where or 'true')[0]})"
        total = _count(con, relation.name, rows, key)

        log: Log
        if is_url(into):
            from dq_plugin.decisions.remote import remote_log

            log = stack.enter_context(remote_log(con, into, log_table))
        else:
            require_writable(con)
            log = TableLog(con, into)
        types = column_types(con, f"({_decisions(model, rows, key, inputs)})")
        log.open(key, types | {name: _widest(types[name]) for name in key})
        unscored = f"(FROM {rows} ANTI JOIN {log.keys(model.name)} USING ({', '.join(map(identifier, key))}))"
        added = log.append(_decisions(model, unscored, key, inputs))
    return Scored(model.name, model.version, log.name, added, total - added)


def _count(con: DuckDBPyConnection, table: str, rows: str, key: Sequence[str]) -> int:
    """Count the rows, each of which must have a key of its own."""
    if not key or any(name.lower().startswith("dq_") for name in key):
        raise SettingError(
            "Name the columns that tell the rows apart, such as --key loan_id. None may be dq_*."
        )
    cells = [*map(identifier, key)]
    is_null = " OR ".join(f"{cell} IS NULL" for cell in cells)
    total, nulls, distinct = row(
        con, f"SELECT count(*), count_if({is_null}), count(DISTINCT row({', '.join(cells)})) FROM {rows}"
    )
    if nulls or distinct < total:
        problem = (
            f"is NULL in {counted(nulls, 'row')}"
            if nulls
            else f"repeats in {counted(total - distinct, 'row')}"
        )
        raise DataError(
            f'The key {listed(key)} {problem} of "{table}", so nothing was scored. Fix that, add a column '
            "to --key, or leave those rows out with --where."
        )
    return int(total)


def _widest(type: str) -> str:
    """The type in which a log keeps a key, so that the table's may grow."""
    if re.fullmatch("U?(TINYINT|SMALLINT|INTEGER)", type):
        return "BIGINT"
    return "VARCHAR" if type.startswith("ENUM") else type


def _decisions(model: catalog.Model, rows: str, key: Sequence[str], with_inputs: bool) -> str:
    """SQL for what the log holds of each row. All reasons take one type, so models can share a log."""
    signature = model.signature
    reasons = f"{identifier(f'{model.name}_reasons')}(_dq_row)" if "reasons" in signature.parts() else "NULL"
    outputs = [x.name for x in signature.outputs if x.kind in ("number", "flag", "label")]
    read = ", ".join(f"{literal(x.name)}, _dq_row.{identifier(x.name)}" for x in signature.inputs)
    return query(
        "decisions/decisions",
        rows=rows,
        apply=identifier(f"{model.name}_apply"),
        key=", ".join(map(identifier, key)),
        model=literal(model.name),
        outputs=", ".join([*map(identifier, outputs), *[f"json_object({read}) AS dq_inputs"] * with_inputs]),
        reasons=f"{reasons}::{_REASONS}",
        now=catalog.versions.NOW,
    )
