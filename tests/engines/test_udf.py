"""The ways in which a Python UDF can crash, go missing or answer for the wrong model."""

import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pytest

import dq_plugin as dq
from dq_plugin.runtime import udf
from dq_plugin.runtime.job import Job
from tests.engines.graphs import Written, forest
from tests.support import agreed_rows, duckdb14

TOTAL = "SELECT round(sum(dq_score), 6) FROM m_scored"


def build(path, seed=0):
    """Store a heavy model, and return its total score by plain SQL."""
    with dq.connect(path, engine="sql") as con:
        con.execute("CREATE TABLE t AS SELECT i AS id, nullif(i % 100, 7) AS x FROM range(5000) r(i)")
        dq.train(con, "m", forest(seed), "t", features=["x"])
        return con.execute(TOTAL).fetchall()


@pytest.fixture
def total(db):
    return build(db)


@pytest.fixture
def calls(monkeypatch):
    """The number of rows in each call of a graph."""
    seen, run = [], Job.__call__

    def counted(job, batch):
        seen.append(batch.rows)
        return run(job, batch)

    monkeypatch.setattr(Job, "__call__", counted)
    return seen


@pytest.mark.usefixtures("adapter")
def test_the_udf_outlives_the_connection_that_registered_it(db, total, calls):
    first, second = dq.connect(db), dq.connect(db)
    first.close()
    del first
    gc.collect()
    with second:
        assert second.execute(TOTAL).fetchall() == total
    assert sum(calls) == 5000


@pytest.mark.usefixtures("adapter")
def test_closing_frees_the_file_and_the_model(db, total):
    con = dq.connect(db)
    con.execute(TOTAL).fetchall()
    held = set(udf.jobs)
    con.close()
    assert duckdb14(db, TOTAL) == [[list(total[0])]]
    del con
    gc.collect()
    assert set(udf.jobs) < held


@pytest.mark.usefixtures("adapter")
def test_enabling_survives_a_rollback_and_a_half_fetched_result(db, total, calls):
    with duckdb.connect(db) as con:
        con.begin()
        con.execute("FROM t").fetchone()
        assert dq.enable(con).execute(TOTAL).fetchall() == total
        con.rollback()
        assert con.execute(TOTAL).fetchall() == total
        calls.clear()
        assert dq.enable(dq.enable(con)).execute(TOTAL).fetchall() == total
    assert sum(calls) == 5000


@pytest.mark.usefixtures("adapter")
def test_a_retraining_that_is_rolled_back_leaves_the_earlier_model_working(db, total):
    with dq.connect(db) as con:
        con.begin()
        dq.train(con, "m", forest(1), "t", features=["x"])
        assert con.execute(TOTAL).fetchall() != total
        con.rollback()
        gc.collect()
        assert con.execute(TOTAL).fetchall() == total


def test_a_cursor_gets_plain_sql_until_it_is_enabled(db, total, calls):
    with dq.connect(db) as con, con.cursor() as cursor:
        assert (cursor.execute(TOTAL).fetchall(), calls) == (total, [])
        assert (dq.enable(cursor).execute(TOTAL).fetchall(), sum(calls)) == (total, 5000)
        calls.clear()
        assert (dq.enable(cursor, engine="sql").execute(TOTAL).fetchall(), calls) == (total, [])


@pytest.mark.usefixtures("adapter")
def test_eight_threads_and_eight_cursors_agree(db, total):
    with dq.connect(db, config={"threads": 8}) as con:
        con.execute("INSERT INTO t SELECT t.* FROM t, range(199)")
        cursors = [con.cursor() for _ in range(8)]
        with ThreadPoolExecutor(8) as pool:
            found = list(pool.map(lambda cursor: dq.enable(cursor).execute(TOTAL).fetchall()[0][0], cursors))
    assert found == pytest.approx([200 * total[0][0]] * 8)


def test_a_connection_opened_before_a_retraining_scores_with_the_new_model(db, total):
    with dq.connect(db) as early, dq.connect(db) as trainer:
        assert early.execute(TOTAL).fetchall() == total
        dq.train(trainer, "m", forest(1), "t", features=["x"])
        assert early.execute(TOTAL).fetchall() == trainer.execute(TOTAL).fetchall() != total
        dq.activate(trainer, "m", 1)
        assert early.execute(TOTAL).fetchall() == total


def test_the_same_graph_can_be_stored_and_activated_again_while_it_is_shadowed(db, total, calls):
    with dq.connect(db) as con:
        assert dq.train(con, "m", forest(0), "t", features=["x"]).version_ == 2
        dq.activate(con, "m", 2)
        calls.clear()
        assert (con.execute(TOTAL).fetchall(), sum(calls)) == (total, 5000)


def test_a_models_function_can_order_a_window(db, total):
    ranked = "SELECT id, rank() OVER (ORDER BY round({}, 9)) FROM m_scored AS s ORDER BY id"
    assert agreed_rows(db, ranked.format("m(s)")) == agreed_rows(db, ranked.format("dq_score"))


def test_an_attached_files_model_of_the_same_name_is_its_own(db, total, tmp_path):
    other = build(tmp_path / "other.duckdb", seed=1)
    with dq.connect(db) as con:
        con.execute(f"ATTACH '{tmp_path / 'other.duckdb'}' AS dq")
        assert con.execute(TOTAL.replace("m_scored", "dq.m_scored")).fetchall() == other != total
        assert con.execute("USE dq; SELECT round(sum(m(t)), 6) FROM t").fetchall() == other


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("SELECT id, x, dq_version FROM m_scored", 0),
        ("SELECT count(*) FROM m_apply(t)", 0),
        ("FROM m_scored WHERE id = 5", 1),
        ("FROM m_scored WHERE dq_flag AND dq_score < 99", 5000),
        ("SELECT m(t) FROM t", 5000),
        ("SELECT m({'x': NULL})", 1),
    ],
)
def test_each_row_that_needs_a_score_is_scored_once(db, total, calls, query, rows):
    with dq.connect(db) as con:
        con.execute(query).fetchall()
    assert sum(calls) == rows


@pytest.mark.parametrize("setting", ["arrow_large_buffer_size = true", "arrow_output_list_view = true"])
@pytest.mark.usefixtures("adapter")
def test_a_connections_arrow_settings_change_nothing(db, total, setting):
    with dq.connect(db) as con:
        con.execute(f"SET arrow_output_version = '1.4'; SET {setting}")
        assert con.execute(TOTAL).fetchall() == total


def test_parquet_files_larger_than_the_memory_limit_are_scored(db, total, tmp_path):
    folder = tmp_path / "parts"
    with dq.connect(db) as con:
        rows = "SELECT i % 4 part, nullif(i % 100, 7) x, hash(i) a, hash(-i) b FROM range(5000000) r(i)"
        con.execute(f"COPY ({rows}) TO '{folder}' (FORMAT parquet, PARTITION_BY part)")
        assert sum(file.stat().st_size for file in folder.rglob("*.parquet")) > 64e6
        con.execute("SET memory_limit = '32MB'; SET threads = 2; SET temp_directory = ''")
        con.execute(f"CREATE VIEW parts AS FROM '{folder}/*/*.parquet'")
        found = con.execute("SELECT sum(dq_score), count(a + b::DOUBLE) FROM m_apply(parts)").fetchall()
    np.testing.assert_allclose(found, [(1000 * total[0][0], 5e6)])


def test_onnxruntime_never_loads_with_its_telemetry_on():
    code = "import os, dq_plugin; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, env={}) == "1\n"


def test_a_wide_model_keeps_out_of_lambdas_where_its_time_would_be_quadratic(db, calls):
    def score(g):
        return g.sum(g.concat([g.bin(x, np.arange(30, 50)) for x in g.inputs.values()]))

    with dq.connect(db) as con:
        con.execute(
            f"CREATE TABLE t AS SELECT {', '.join(f'i + {j} AS x{j}' for j in range(50))} FROM range(3) r(i)"
        )
        dq.train(con, "m", Written(score), "t")
        calls.clear()
        con.execute("SELECT m(t) FROM t").fetchall()
    assert calls == [3]
    assert agreed_rows(db, "SELECT m(t) FROM t ORDER BY x0") == [(210,), (230,), (250,)]


def test_equal_rows_tie_wherever_they_stand_in_a_batch(con):
    def score(g):
        x = g.inputs["x"] * np.linspace(0.1, 1.3, 7)
        return g.sigmoid(g.sum(g.tanh(x) + g.log(x + 1) - g.exp(-x)))

    con.execute("CREATE TABLE t AS SELECT (i % 101) / 97 AS x FROM range(2999) r(i)")
    dq.train(con, "m", Written(score), "t")
    dq.enable(con, engine="onnxruntime")
    alone = [con.execute(f"SELECT m({{'x': {i} / 97}})").fetchall()[0][0] for i in range(101)]
    assert con.execute("SELECT DISTINCT dq_score FROM m_scored ORDER BY 1").fetchall() == [
        (x,) for x in alone
    ]
