"""Give a registered model its reasons: each column's contribution to the score."""

import numpy as np
import pyarrow as pa

from dq_plugin.conversion.prediction import Prediction
from dq_plugin.graph import Graph, Value
from dq_plugin.methods.base import SAMPLE_CELLS, SAMPLE_ROWS
from dq_plugin.runtime.runner import evaluate
from dq_plugin.training.data import TrainingData


def add_reasons(data: TrainingData, prediction: Prediction) -> None:
    """Write them into the graph, whose inputs are final, or raise NoContributions."""
    g, sample = prediction.value.graph, None

    def centre(terms: Value) -> Value:
        nonlocal sample
        sample = sample_for(data, g, terms.width) if sample is None else sample
        found = evaluate(g.model({"dq_terms": terms}), sample)["dq_terms"]
        scored = found[np.isfinite(found).all(axis=1)]
        return terms - list(scored.sum(axis=0) / max(len(scored), 1))

    effects = prediction.explain(centre)
    classes = effects.width // len(g.inputs)
    if prediction.value.width > 1:
        decision = prediction.decision()
        assert decision
        chosen = [g.where(g.equal(decision, i), effects[i::classes], 0) for i in range(classes)]
        effects = g.unless_missing(decision, g.total(chosen))
    elif classes == 2:
        effects = effects[1::2] - effects[::2]
    g.output("dq_effects", effects, "detail", list(g.inputs))


def sample_for(data: TrainingData, g: Graph, width: int = 1) -> pa.Table:
    """As many rows as fit in memory, with a graph's inputs and so many numbers for each."""
    return data.sample(min(SAMPLE_ROWS, SAMPLE_CELLS // max(len(g.columns), width)), inputs=g.columns)
