"""Each piece against an independent reference."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from pyod.models.abod import ABOD
from pyod.models.cblof import CBLOF
from scipy.interpolate import lagrange
from sklearn.ensemble import IsolationForest

import dq_plugin as dq
from dq_plugin.graph import Graph
from dq_plugin.monitoring.published import band, detectors, limits, networks, period, windows
from dq_plugin.runtime.sessions import Session
from fixtures.series import WEEK
from tests.monitoring.metrics import hourly


def run(write, rows, type=TensorProto.DOUBLE):
    graph = Graph([])
    result = write(detectors.given(graph, "x", rows.shape[1], type))
    return Session(graph.model({"y": result})).run(None, {"x": rows})[0][:, 0]


def clumps(seed, sizes):
    rng = np.random.default_rng(seed)
    known = np.concatenate([rng.normal(rng.normal(0, 4, 15), 1, (size, 15)) for size in sizes])
    return known, known[rng.choice(len(known), 60)] + rng.normal(0, 1, (60, 15)) * rng.uniform(
        0.1, 5, (60, 1)
    )


def test_abod_matches_pyod():
    known, new = clumps(0, [100, 50])
    expected = -ABOD(n_neighbors=detectors.NEIGHBOURS).fit(known).decision_function(new)
    np.testing.assert_allclose(run(lambda x: detectors.abod(known, x), new), expected, rtol=1e-9)


@pytest.mark.parametrize("sizes", [[200, 150, 8, 5], [90, 80, 70, 9], [300, 40, 30, 20]])
def test_cblof_matches_pyod(sizes):
    known, new = clumps(1, sizes)
    peer = CBLOF(n_clusters=4, random_state=0).fit(known)
    ours = run(lambda x: detectors.cblof(peer.cluster_centers_, peer.cluster_sizes_, x), new)
    np.testing.assert_allclose(ours, peer.decision_function(new), rtol=1e-9)


@pytest.mark.parametrize(
    ("cell", "steps", "channels"), [("LSTM", windows.STEPS, windows.CHANNELS), ("GRU", windows.SPANS, 3)]
)
def test_a_network_learns_and_onnx_agrees_with_jax(cell, steps, channels):
    given = np.random.default_rng(0).normal(size=(3000, steps, channels)).astype(np.float32)
    target = given[:, -1, 0] - 0.5 * given[:, -3, 1]
    weights = networks.train(cell, given, target, seed=0)
    exported = run(
        lambda x: detectors.recurrent(cell, weights, x), given.reshape(3000, -1), TensorProto.FLOAT
    )
    np.testing.assert_allclose(exported, networks.forecast(cell, weights, given), atol=1e-4)
    assert np.std(exported - target) < 0.2 * np.std(target)


def test_the_graph_is_valid_onnx_with_native_networks_and_a_true_forest():
    graph = onnx.load_from_string(dq.Monitor("t", forecast="lstm").fit(hourly(10), "v").graph_)
    onnx.checker.check_model(graph)
    assert {"LSTM", "GRU", "TreeEnsemble"} <= {node.op_type for node in graph.graph.node}

    known, new = clumps(2, [200])
    blank = {"history": np.zeros((60, 56), np.float32), "around": np.zeros((60, 15), np.float32)}
    lstm, gru = (
        networks.train(cell, blank[name].reshape(60, steps, -1), np.zeros(60, np.float32), 0)
        for cell, name, steps in (("LSTM", "history", 14), ("GRU", "around", 5))
    )
    session = Session(onnx.load_from_string(detectors.write_graph(lstm, gru, known, seed=3)))
    expected = -IsolationForest(n_estimators=detectors.TREES, random_state=3).fit(known).score_samples(new)
    np.testing.assert_allclose(session.run(["forest"], blank | {"context": new})[0][:, 0], expected)


@pytest.mark.parametrize(
    ("day", "days", "daily", "weekly", "expected"),
    [
        (24, 28, 1, 0, 1),
        (24, 28, 1, 1, 7),
        (288, 5, 1, 1, 1),
        (1, 70, 0, 1, 7),
        (1, 70, 0, 0, 0),
        (24, 28, 0, 0, 0),
    ],
)
def test_the_period_is_found(day, days, daily, weekly, expected):
    step = np.arange(day * days)
    x = (2 + daily * np.sin(2 * np.pi * step / day)) * WEEK[step // day % 7] ** weekly
    assert period.find_period(x + np.random.default_rng(0).normal(0, 0.1, len(x)), day) == expected


def test_a_cycle_starts_where_its_level_changes():
    hour = np.arange(24 * 12)
    x = np.sin(2 * np.pi * hour / 24) + np.random.default_rng(0).normal(size=13)[(hour + 24 - 5) // 24]
    assert period.find_start(x, 24) % 24 == 5


def test_the_log_is_taken_only_where_noise_grows_with_the_level():
    cycle, noise = np.tile(1000 * WEEK**2, 20), np.random.default_rng(0).normal(size=140)
    assert period.noise_follows_level(cycle * (1 + 0.05 * noise), 7)
    assert not period.noise_follows_level(cycle + 20 * noise, 7)


def test_the_band_is_a_lagrange_curve_through_its_extremes():
    widths = np.interp(np.arange(24), [0, 5, 11, 18, 24], [1, 3, 0.5, 2, 1])
    smoothed = band.smooth(widths)
    np.testing.assert_allclose(smoothed[[0, 5, 11, 18]], [1, 3, 0.5, 2])
    np.testing.assert_allclose(smoothed[6:11], lagrange([0, 5, 11, 18], [1, 3, 0.5, 2])(np.arange(6, 11)))


@pytest.mark.parametrize(("day", "sigmas"), [(1, 4), (24, 5.1), (1440, 6)])
def test_gaussian_noise_gets_its_limit_and_incidents_hardly_move_it(day, sigmas):
    calibration = limits.calibrate(day)
    errors = np.abs(np.random.default_rng(0).normal(size=1000 * calibration.block))
    found = []
    for size in (0, 1000):
        errors[:: 50 * calibration.block] += size
        tail = np.zeros(1, limits.TAIL)[0]
        for error in errors:
            limits.learn(tail, error, calibration, True)
        found.append(tail["fitted"])
    assert found[0] == pytest.approx(sigmas, rel=0.1)
    assert found[1] == pytest.approx(found[0], rel=0.1)
