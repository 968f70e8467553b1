"""The graph of a diagnostic matrix."""

import numpy as np
from numpy.typing import NDArray

from dq_plugin.graph import Graph, Value
from dq_plugin.graph.signature import Input
from dq_plugin.methods.bayes.matrix import Matrix

_ROUNDING = 1e-12
"""Posteriors this close are tied, and one this close to its recognition level has reached it."""


def bayes_graph(
    inputs: list[Input], matrix: Matrix, priors: NDArray[np.float64], recognition: NDArray[np.float64]
) -> Graph:
    g = Graph(inputs)
    width = len(matrix.diagnoses)
    positions = [each.sign.position(g, each.labels) for each in matrix.tables]
    with np.errstate(divide="ignore"):
        logs = [np.log(each.likelihoods) for each in matrix.tables]
        log_priors = np.log(priors)
    # A sign that was not examined, and a value never seen, give no evidence.
    tables = [np.vstack([table, np.zeros((2, width))]) for table in logs]

    evidence = [g.take(table, position) for table, position in zip(tables, positions, strict=True)]
    joint = g.total([evidence[0] + log_priors, *evidence[1:]])
    best = g.max(joint)
    possible = best > -np.inf
    weights = g.exp(joint - g.maximum(best, -1e300))
    total = g.sum(weights)
    posteriors = weights / g.maximum(total, 1)
    leader = _first_largest(g, joint)
    # The leader's weight is 1, unless no diagnosis is possible.
    score = g.where(total >= 1, 1 / total, 0)
    decided = possible & (score >= g.take(recognition - _ROUNDING, leader))
    g.output("dq_score", score)
    g.output("dq_flag", ~decided, "flag")
    g.output("dq_diagnosis", g.where(decided, leader, -1), "label", matrix.diagnoses)
    g.output("dq_posteriors", posteriors, "map", matrix.diagnoses)

    others = g.where(g.equal(leader, np.arange(width)), -np.inf, g.maximum(joint, -1e300))
    runner_up = _first_largest(g, others)
    effects: dict[str, Value] = {}
    for each, table, position in zip(matrix.tables, tables, positions, strict=True):
        start = position * width
        ratio = g.take(table.ravel(), start + leader) - g.take(table.ravel(), start + runner_up)
        effects |= {part.column.name: ratio / len(each.sign.parts) for part in each.sign.parts}
    g.reasons(g.where(possible, g.concat([effects[column.name] for column in inputs]), 0))

    marked = [np.vstack([table, np.full(width, np.nan), np.zeros(width)]) for table in logs]
    by_sign = [g.take(table, position) for table, position in zip(marked, positions, strict=True)]
    g.output("dq_log_likelihoods", g.concat(by_sign), "detail", matrix.diagnoses)
    return g


def _first_largest(g: Graph, logs: Value) -> Value:
    return g.argmax(g.cast(logs >= g.max(logs) - _ROUNDING))
