"""Verdicts depend on earlier points alone, however the points arrive."""

import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dq_plugin as dq
from tests.monitoring.metrics import assert_same, count_rows, daily, flagged, hourly, put, scored, watch
from tests.support import duckdb14, run_dq


def add(con, frame):
    con.execute("INSERT INTO metric BY NAME FROM frame")
    return dq.refresh(con, "m")


@pytest.mark.parametrize("options", [{}, {"counts": True}])
def test_point_by_point_equals_one_batch(con, options):
    frame = hourly(days=40)[:947]
    frame["t"] = frame.t.dt.tz_localize("UTC") + pd.Timedelta(days=51)
    frame.loc[[935, 944], "v"] += 90
    frame = frame.drop([938, 939, 942])
    options |= {"timezone": "Europe/Berlin", "late": 3, "train": 400}
    batch = watch(con, frame, **options)
    watch(con, frame[:933], **options)
    for i in range(933, len(frame)):
        add(con, frame[i : i + 1])
    assert_same(scored(con), batch)
    assert 935 in flagged(batch)


@pytest.fixture(scope="module")
def arrivals():
    """A trained monitor, and later rows: of its own series, with holes, and of a series new to it."""
    old, new = daily(260).assign(s="old"), daily(260, seed=1)[110:].assign(s=None)
    later = pd.concat([old[100:], new]).sort_values("t").sample(frac=0.95, random_state=0).sort_values("t")
    with dq.connect() as con:
        watch(con, old[:100], train=99, series="s", late=10)
        yield con, later


def replayed(con, parts):
    con.begin()
    for part in parts:
        add(con, part)
    view = scored(con)
    con.rollback()
    return view


@settings(max_examples=5)
@given(cuts=st.lists(st.integers(1, 280), min_size=1, max_size=5, unique=True), seed=st.integers(0, 99))
def test_any_batches_of_slightly_late_rows_equal_one_batch(arrivals, cuts, seed):
    con, later = arrivals
    shuffled = later.iloc[
        np.argsort(np.arange(len(later)) + np.random.default_rng(seed).uniform(0, 8, len(later)))
    ]
    edges = [0, *sorted(cuts), len(later)]
    assert_same(
        replayed(con, map(shuffled.iloc.__getitem__, map(slice, edges, edges[1:]))), replayed(con, [later])
    )


@settings(max_examples=5)
@given(first=st.integers(1, 280), factor=st.sampled_from([0.0, -1.0, 3.0, 1e12]))
def test_later_values_never_change_an_earlier_verdict(arrivals, first, factor):
    con, later = arrivals
    cut = later.t.iloc[first]
    views = [
        replayed(con, [rows])
        for rows in (later, later.assign(v=later.v.where(later.t < cut, later.v * factor)))
    ]
    assert_same(*(view[view.t < cut] for view in views))


def test_a_partial_day_and_an_older_change_are_judged_again(con):
    frame = daily()
    whole = watch(con, frame, late=5)
    partial = frame.assign(v=frame.v.mask(frame.index.isin([300, 364]), 50))
    assert flagged(watch(con, partial, late=5)) == [300, 364]
    put(con, frame)
    assert (dq.refresh(con, "m").points, flagged(scored(con))) == (65, [])
    assert_same(scored(con), whole)


def test_results_outlive_rows_that_are_cleared_away(con):
    frame = daily()
    whole = watch(con, frame, train=150, counts=True)
    watch(con, frame[:300], train=150, counts=True)
    con.execute("DELETE FROM metric")
    assert dq.refresh(con, "m").points == 0
    add(con, frame[300:])
    assert_same(scored(con), whole)
    dq.refresh(con, "m", full=True)
    assert_same(scored(con), whole)


def test_a_refresh_scores_only_the_end(con, monkeypatch):
    frame = hourly(days=400)
    watch(con, frame[:-7], late=10)
    given_rows = count_rows(monkeypatch)
    assert add(con, frame[-7:]).points == 7
    assert given_rows == [1 + 10 + 7]
    assert dq.refresh(con, "m").points == 0


def test_of_two_refreshes_at_once_one_fails_and_nothing_is_doubled(con):
    frame = daily(120)
    watch(con, frame[:60])
    con.execute("INSERT INTO metric FROM frame OFFSET 60")
    other = dq.enable(con.cursor())
    con.begin()
    dq.refresh(con, "m")
    with pytest.raises(duckdb.TransactionException):
        dq.refresh(other, "m")
    con.commit()
    assert len(scored(other)) == 120


def test_an_earlier_version_comes_back_and_catches_up(con):
    frame = daily()
    whole = watch(con, frame, train=150)
    watch(con, frame[:300], train=150)
    dq.train(con, "m", dq.Monitor("t", counts=True), "metric", target="v * 2")
    assert add(con, frame[300:]).points == 65
    assert "value" in scored(con)
    dq.activate(con, "m", 2)
    assert len(scored(con)) == 300
    dq.refresh(con, "m")
    assert_same(scored(con), whole)
    dq.uninstall(con)
    assert con.sql("SHOW TABLES").fetchall() == [("metric",)]


def test_the_command_refreshes_without_jax_and_duckdb_14_reads_the_views(db):
    frame = daily().assign(s=7, t=lambda rows: rows.t.dt.tz_localize("UTC")).drop(340)
    frame.loc[350, "v"] = 5000
    queries = [f"SELECT COLUMNS(*)::VARCHAR FROM m_{view}" for view in ("scored", "incidents", "series")]
    with dq.connect(db) as con:
        watch(con, frame[:300], series="s")
        con.execute("INSERT INTO metric FROM frame OFFSET 300")
    script = "import sys; sys.modules.update(jax=None, sklearn=None); from dq_plugin.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "refresh", db], capture_output=True, text=True)
    assert done.stdout == "Refreshed m: 64 points scored, 1 flagged.\n", done.stderr
    with duckdb.connect(db, read_only=True) as con:
        expected = [list(map(list, con.sql(query).fetchall())) for query in queries]
    assert duckdb14(db, *queries) == expected
    assert [row[:2] for row in expected[1]] == [["7", "gap"], ["7", "high"]]
    assert run_dq("refresh", db, "other").stderr == 'Error: There is no model "other". The models are m.\n'
