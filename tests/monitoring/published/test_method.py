"""The LSTM, the vote and the paper's rule, from a table to its views."""

import copy
import hashlib
import sys
import zlib

import numpy as np
import onnx
import pandas as pd
import pytest

import dq_plugin as dq
from dq_plugin.db.errors import ModelError, SettingError
from dq_plugin.monitoring.published.plan import Plan
from dq_plugin.monitoring.published.series import STATE_VERSION, State
from tests.monitoring.metrics import assert_same, daily, flagged, hourly, incidents, scored, watch

pytestmark = pytest.mark.xdist_group("published")

LAYOUTS = {b"dq-state 2\n": "c3e989b1c8ce2e31"}
"""Add a line for a new version, and never change one."""


@pytest.fixture(scope="module")
def fitted():
    return dq.Monitor("t", forecast="lstm").fit(hourly()[:672], "v")


def flags(fitted, frame, **settings):
    return np.flatnonzero(copy.copy(fitted).set_params(**settings).predict(frame)).tolist()


@pytest.mark.parametrize("combine", ["or", "and", "baseline", "vote"])
def test_a_spike_is_flagged_and_so_is_the_same_one_a_week_later(fitted, combine):
    frame = hourly()
    frame.loc[[900, 900 + 168], "v"] += 80
    assert flags(fitted, frame, combine=combine) == [900, 900 + 168]


@pytest.mark.parametrize(("factor", "added", "end"), [(2, 0, None), (1, 700, None), (1, -55, 911)])
def test_a_shift_or_an_outage_is_one_short_incident(fitted, factor, added, end):
    frame = hourly()
    frame.loc[900:end, "v"] = frame.v * factor + added
    found = flags(fitted, frame)
    assert 900 == found[0] <= found[-1] < 912


def test_the_papers_rule_flags_outside_a_band_that_holds_95_percent(con):
    view = watch(con, hourly(days=120), rule="paper", combine="baseline")[500:]
    outside = (view.v < view.dq_lower) | (view.v > view.dq_upper)
    assert view.dq_flag.tolist() == outside.tolist()
    assert 0.035 < outside.mean() < 0.065
    view = watch(con, hourly(days=120), rule="paper", combine="vote", votes=3)[500:]
    assert view.dq_flag.tolist() == (view.dq_votes >= 3).tolist()
    assert 0.01 < view.dq_votes.mean() / 4 < 0.03


def test_point_by_point_equals_one_batch_over_a_clock_change_with_gaps_and_a_new_series(con):
    frame = hourly(days=40)[:942].assign(s="old")
    frame["t"] = frame.t.dt.tz_localize("UTC") + pd.Timedelta(days=51)
    frame.loc[940, "v"] += 90
    frame = pd.concat([frame.drop(938), frame[800:].assign(s="new")]).sort_values("t")
    options = {"forecast": "lstm", "series": "s", "timezone": "Europe/Berlin", "late": 3, "train": 400}
    batch = watch(con, frame, **options)
    watch(con, frame[:-9], **options)
    for rows in (frame[-9:-6], frame[-6:-3], frame[-3:]):
        con.from_df(rows).insert_into("metric")
        dq.refresh(con, "m")
    assert_same(scored(con), batch)
    assert [kind for kind, *_ in incidents(con)][-2:] == ["gap", "high"]


def test_a_constant_series_has_no_flag_until_it_changes(con):
    frame = daily().assign(v=0.1)
    frame.loc[[300, 307], "v"] = 0.2
    assert flagged(watch(con, frame, votes=2)) == [300, 307]


def test_only_this_method_has_a_graph_to_export(con, tmp_path):
    watch(con, daily(60), forecast="lstm")
    assert dq.export(con, "m", tmp_path / "m.onnx") == {"v": "windows"}
    assert {"LSTM", "GRU"} <= {node.op_type for node in onnx.load(tmp_path / "m.onnx").graph.node}
    watch(con, daily(60))
    with pytest.raises(ModelError, match='forecast="lstm"'):
        dq.export(con, "m", tmp_path / "m.onnx")


def test_training_without_jax_says_what_to_install(con, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(SettingError, match=r"dq-plugin\[monitor\]"):
        watch(con, daily(), forecast="lstm")


def test_a_change_of_layout_takes_a_new_version():
    state = State(0, np.array([1.0, 2.0]), np.array([3.0, 4.0]))
    state.record.view("<f8")[:] = np.arange(state.record.itemsize // 8)
    raw = zlib.decompress(state.to_bytes().removeprefix(STATE_VERSION))
    reach = Plan(3600 * 10**6, 0, None, period=7).rhythm.reach
    layout = f"{list(vars(state))} {state.record.dtype.descr} {reach}".encode() + raw
    assert hashlib.sha256(layout).hexdigest()[:16] == LAYOUTS[STATE_VERSION]
