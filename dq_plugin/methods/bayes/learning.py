"""Add new cases' counts to a stored model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyConnection

from dq_plugin import catalog
from dq_plugin.db.errors import ModelError
from dq_plugin.methods.bayes.matrix import Counts
from dq_plugin.methods.bayes.method import Bayes
from dq_plugin.methods.bayes.signs import Part, Sign
from dq_plugin.training.data import TrainingData
from dq_plugin.training.drift import with_new_levels
from dq_plugin.training.prepare import Request
from dq_plugin.training.settings import check


def add_cases(
    con: DuckDBPyConnection,
    name: str,
    table: str,
    where: str | None,
    priors: str | Mapping[Any, float] | None,
    *,
    activate: bool,
) -> Bayes:
    """What `dq.learn` does for a Bayes model."""
    model = catalog.load(con, name)
    if model.kind != "diagnosis" or model.target is None:
        raise ModelError(
            f'Model "{name}" is not a Bayes model made from counts, so it has none to add to. Train it again.'
        )
    catalog.check_name(con, name)
    stored = catalog.load_tables(con, model)
    method = _Continued(**model.settings)
    if priors is not None:
        check({"priors": priors}, Bayes.allowed)
        method.priors = priors
    method.earlier, method.stored = model, stored["matrix"]
    names = [column.name for column in model.signature.inputs]
    learned, tables = method._learn(con, Request(table, model.target, names, categorical=names, where=where))
    # A small batch would be a poor reference for drift, so the first training's stays.
    tables["profile"] = with_new_levels(stored["profile"], tables["profile"], model.drift_cuts)
    learned = replace(learned, name=model.name, source=model.source, drift_cuts=model.drift_cuts)
    method._store(con, learned, tables, activate=activate)
    return method


class _Continued(Bayes):
    """A Bayes that starts from a stored model's signs and counts."""

    earlier: catalog.Model
    stored: pa.Table

    def _count(self, data: TrainingData) -> tuple[list[Sign], Counts]:
        data.inputs, figures = self.earlier.signature.inputs, self.earlier.figures
        columns = {column.name: column for column in data.inputs}
        signs = [Sign([Part(columns[name], cuts) for name, cuts in each.items()]) for each in figures["cuts"]]
        counts = Counts.of_rows(data, signs)
        counts.add(self.stored, figures["cases"])
        return signs, counts
