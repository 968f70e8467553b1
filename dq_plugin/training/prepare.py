"""Turn what a user asks for into checked training rows."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import duckdb

from dq_plugin.db.columns import Columns
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.fetching import row, temporary, value
from dq_plugin.db.relations import find_relation
from dq_plugin.training import targets
from dq_plugin.training.data import TARGET, WEIGHT, TrainingData
from dq_plugin.training.inputs import PICKS_ROWS, choose_inputs, offer_inputs


@dataclass(frozen=True)
class Request:
    """The arguments of `dq.train` that say what to learn from."""

    table: str
    target: str | None = None
    features: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    categorical: Sequence[str] = ()
    where: str | None = None
    weight: str | None = None
    progress: Callable[[str], None] = lambda step: None


@dataclass(frozen=True)
class Needs:
    """What a method asks of its training rows.

    Attributes:
        target: An `outcome` is good or bad, and a `label` any value. An `optional` one is an outcome that
            only sets the threshold.
        unlabelled: Whether it also learns from rows whose target is NULL.
        weights: Whether it takes sample weights.
        given_inputs: Whether `features` are a finished model's, which may ignore those that are unusable.
        records: Whether it reads dates, by the gaps between them, and takes flags for categories.
    """

    target: Literal["outcome", "label", "optional"] = "optional"
    unlabelled: bool = False
    weights: bool = False
    given_inputs: bool = False
    records: bool = False


@contextmanager
def prepare(con: duckdb.DuckDBPyConnection, request: Request, needs: Needs) -> Iterator[TrainingData]:
    """Check the request, and give the training rows for the length of the block."""
    if request.target is None and needs.target != "optional":
        raise SettingError(
            "This method learns from a target. Name its column, or give an expression: --target."
        )
    if request.weight is not None and not needs.weights:
        raise SettingError("This method takes no sample weights. Leave out --weight.")
    request.progress("Reading the table")
    relation = find_relation(con, request.table)
    columns = Columns(con, relation.name, relation.sql)

    sql: dict[str, str] = {}
    uses: dict[str, str] = {}
    for role, text, reason in (
        ("where", request.where, PICKS_ROWS),
        ("weight", request.weight, "the weight"),
        ("target", request.target, "the target"),
    ):
        if text is not None:
            sql[role], read = columns.expression(role, text)
            uses |= dict.fromkeys(read, reason)
    picked = f"{relation.sql} WHERE {sql.get('where', 'true')}"
    if not value(con, f"SELECT EXISTS (FROM {picked})"):
        cause = (
            f"has no row where {request.where}. Check --where"
            if request.where
            else "is empty. Load rows first"
        )
        raise DataError(f'Table "{relation.name}" {cause}.')

    selected = ["*"]
    figures: dict[str, Any] = {}
    if request.target is not None:
        target = targets.Target(con, request.target, sql["target"], picked)
        outcome_columns = [name for name, reason in uses.items() if reason == "the target"]
        typed, figures = target.label() if needs.target == "label" else target.outcome(outcome_columns)
        selected.append(f"{typed} AS {TARGET}")
        if needs.target != "optional" and not needs.unlabelled:
            picked += f" AND {typed} IS NOT NULL"
    if request.weight is not None:
        selected.append(f"try_cast({sql['weight']} AS DOUBLE) AS {WEIGHT}")

    rows = f"_dq_training_{uuid.uuid4().hex}"
    with temporary(con, rows, f"AS SELECT {', '.join(selected)} FROM {picked}", "VIEW"):
        bad = TARGET if "bads" in figures else "false"
        n, goods, bads = row(con, f"SELECT count(*), count_if(NOT {bad}), count_if({bad}) FROM {rows}")
        data = TrainingData(con, relation.name, rows, n, "target" in sql, "weight" in sql, request.progress)
        data.figures = {"rows": n, "where": request.where, **figures}
        if "bads" in figures:
            data.require_same(figures["goods"], goods)
            data.require_same(figures["bads"], bads)
        if data.has_weight:
            _check_weights(data, request)
            data.figures["weight"] = request.weight
        request.progress("Choosing columns")
        if needs.given_inputs:
            offer_inputs(data, columns, request.features or ())
        else:
            named = request.features, request.exclude, request.categorical
            choose_inputs(data, columns, *named, uses, records=needs.records)
        yield data


def _check_weights(data: TrainingData, request: Request) -> None:
    usable = f"coalesce({WEIGHT} >= 0 AND isfinite({WEIGHT}), false)"
    wrong, total = row(data.con, f"SELECT count_if(NOT {usable}), sum({WEIGHT}) FROM {data.rows}")
    if wrong or not total:
        problem = f"is NULL, negative or no number in {wrong:,} rows" if wrong else "is 0 in every row"
        raise DataError(f'weight "{request.weight}" {problem}. Correct them, or leave them out with --where.')
