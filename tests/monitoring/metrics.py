"""Synthetic metrics, and a short way to watch one."""

import numpy as np
import pandas as pd

import dq_plugin as dq
from dq_plugin.monitoring.grid import Grid
from fixtures.series import WEEK


def hourly(days=56, seed=0):
    """A daily cycle between 60 and 140, with noise of 3."""
    hour = np.arange(24 * days)
    value = 100 + 40 * np.sin(2 * np.pi * hour / 24) + np.random.default_rng(seed).normal(0, 3, len(hour))
    return pd.DataFrame({"t": pd.date_range("2024-01-01", periods=len(hour), freq="h"), "v": value})


def daily(days=365, seed=0):
    """Counts near 1,000 with a weekly cycle."""
    value = np.random.default_rng(seed).poisson(1000 * WEEK[np.arange(days) % 7])
    return pd.DataFrame({"t": pd.date_range("2024-01-01", periods=days), "v": value.astype(float)})


def put(con, frame, table="metric"):
    con.execute(f"CREATE OR REPLACE TABLE {table} AS FROM frame")


def watch(con, frame, train=None, **settings):
    """Train the monitor `m` on the first rows, by default half of them, and return its view."""
    put(con, frame)
    cut = frame.t.iloc[len(frame) // 2 if train is None else train]
    dq.train(con, "m", dq.Monitor("t", **settings), "metric", target="v", where=f"t < '{cut}'")
    return scored(con)


def scored(con):
    return con.sql("SELECT * EXCLUDE (dq_version) FROM m_scored").df()


def flagged(view):
    return np.flatnonzero(view.dq_flag).tolist()


def incidents(con):
    return con.sql("SELECT kind, started, points FROM m_incidents").fetchall()


def count_rows(monkeypatch):
    """A list that gets the number of rows each time that some are put on a grid."""
    sizes, points = [], Grid.points
    monkeypatch.setattr(Grid, "points", lambda *a, **k: sizes.append(len(a[1].times)) or points(*a, **k))
    return sizes


def assert_same(actual, expected):
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)
