"""Write the model's ONNX graph: the LSTM, and the four detectors that vote."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest

from dq_plugin.conversion.scores import outlier_score
from dq_plugin.graph import Graph, Value
from dq_plugin.monitoring.calendars import Floats
from dq_plugin.monitoring.published.windows import CHANNELS, SPANS, STEPS

Weights = dict[str, NDArray[np.float32]]

TREES, NEIGHBOURS, CLUSTERS, REFERENCES = 50, 10, 8, 256


def references(context: Floats, seed: int) -> Floats:
    """The ordinary windows that the forest, ABOD and CBLOF compare a window with.

    At most half are taken, so that training also shows how windows score that were not. A little noise
    parts the duplicates of a flat or sparse series, between which there is no angle.
    """
    rng = np.random.default_rng(seed)
    sizes = np.linalg.norm(context, axis=1)
    ordinary = rng.permutation(context[sizes <= np.quantile(sizes, 0.95)])
    taken = np.resize(ordinary, (np.clip(len(ordinary) // 2, 2 * CLUSTERS, REFERENCES), context.shape[1]))
    return taken + rng.normal(0, 0.05, taken.shape)


def write_graph(lstm: Weights, gru: Weights, ordinary: Floats, seed: int) -> bytes:
    """From a point's `Windows` to two forecasts, and three distances that are higher if stranger."""
    graph = Graph([])
    history = given(graph, "history", STEPS * CHANNELS, TensorProto.FLOAT)
    around = given(graph, "around", 3 * SPANS, TensorProto.FLOAT)
    context = given(graph, "context", 3 * SPANS)
    forest = IsolationForest(n_estimators=TREES, random_state=seed).fit(ordinary)
    clusters = KMeans(CLUSTERS, n_init=1, random_state=seed).fit(ordinary)
    outputs = {
        "lstm": recurrent("LSTM", lstm, history),
        "gru": recurrent("GRU", gru, around),
        "forest": outlier_score(graph, forest, context),
        # The variance falls with the fourth power of distance, so this grows as the other scores do.
        "abod": 1 / graph.sqrt(graph.sqrt(abod(ordinary, context) + 1e-200)),
        "cblof": cblof(clusters.cluster_centers_, np.bincount(clusters.labels_, minlength=CLUSTERS), context),
    }
    return bytes(graph.model(outputs).SerializeToString())


def given(graph: Graph, name: str, width: int, type: int = TensorProto.DOUBLE) -> Value:
    """Add an input that is a window, and so wider than a column."""
    graph.inputs[name] = Value(graph, name, width, type)
    return graph.inputs[name]


def recurrent(cell: str, weights: Weights, windows: Value) -> Value:
    """A trained network, as ONNX's own operator. onnxruntime has these in float32 only."""
    graph, (hidden,), channels = windows.graph, weights["head"].shape, weights["W"].shape[1]
    by_step = graph.node("Transpose", [_reshaped(windows, 0, -1, channels)], perm=[1, 0, 2])
    bias = np.concatenate([weights["B"], np.zeros_like(weights["B"])])
    constants = [array[None] for array in (weights["W"], weights["R"], bias)]
    options = {"linear_before_reset": 1} if cell == "GRU" else {}
    last = _second_output(cell, by_step, constants, TensorProto.FLOAT, hidden_size=hidden, **options)
    return graph.cast(_reshaped(last, -1, hidden)) @ weights["head"]


def abod(ordinary: Floats, x: Value) -> Value:
    """Fast ABOD (Kriegel and others, 2008): the variance of weighted cosines between near neighbours."""
    graph = x.graph
    closeness = x @ (2 * ordinary.T) - (ordinary**2).sum(axis=1)
    nearest = _second_output("TopK", closeness, [np.array([NEIGHBOURS])], TensorProto.INT64)
    arms = graph.node("Gather", [ordinary, nearest]) - _reshaped(x, 0, 1, x.width)
    arms = arms / graph.node("ReduceSumSquare", [arms, np.array([2])])
    products = graph.node("MatMul", [arms, graph.node("Transpose", [arms], perm=[0, 2, 1])])
    first, second = np.triu_indices(NEIGHBOURS, 1)
    cosines = _reshaped(products, 0, NEIGHBOURS**2)[first * NEIGHBOURS + second]
    centred = cosines - graph.sum(cosines) / cosines.width
    return graph.sum(centred * centred) / cosines.width


def cblof(centres: Floats, sizes: NDArray[Any], x: Value) -> Value:
    """Unweighted CBLOF (He and others, 2003): the distance to the nearest centre of a large cluster.

    Large clusters are the fewest that hold 90% of the rows; better, those that also end in a fivefold
    drop in size.
    """
    order = np.argsort(-sizes)
    ranked = sizes[order]
    enough = np.cumsum(ranked)[:-1] >= 0.9 * sizes.sum()
    steep = ranked[:-1] >= 5 * ranked[1:]
    ends = next((rule for rule in (enough & steep, enough, steep) if rule.any()), None)
    large = centres[order if ends is None else order[: ends.argmax() + 1]]
    graph = x.graph
    squares = [graph.node("ReduceSumSquare", [x - centre, np.array([1])]) for centre in large]
    return graph.sqrt(graph.node("Min", squares))


def _reshaped(x: Value, *shape: int) -> Value:
    return x.graph.node("Reshape", [x, np.array(shape)], shape[-1], x.type)


def _second_output(
    operator: str, x: Value, constants: Sequence[NDArray[Any]], type: int, **attributes: Any
) -> Value:
    result = x.graph.node(operator, [x, *constants], type=type, **attributes)
    # TopK must name its values; a network that does not name every step's state skips keeping them.
    x.graph.nodes[-1].output.insert(0, x.graph.new_name() if operator == "TopK" else "")
    return result
