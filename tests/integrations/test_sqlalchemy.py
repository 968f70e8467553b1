import gc
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import sqlalchemy
from sqlalchemy import text

import dq_plugin as dq
from tests.support import duckdb14

SCORES = "SELECT dq_score FROM odd_loan_scored ORDER BY loan_id"


@pytest.fixture
def engine(bank):
    made = dq.create_engine(f"duckdb:///{bank}")
    yield made
    made.dispose()


def uses_udf(connection):
    """Whether the active version has its TEMP form on this connection."""
    shadows = """
        SELECT count(*) FROM duckdb_functions(), dq_models
        WHERE database_name = 'temp' AND contains(function_name, digest) AND active AND name = 'odd_loan'
    """
    return connection.scalar(text(shadows)) > 0


def test_pandas_reads_what_a_plugin_connection_reads(engine, bank):
    frame = pd.read_sql(SCORES, engine)
    with dq.connect(bank) as con:
        assert frame.dq_score.tolist() == [score for (score,) in con.execute(SCORES).fetchall()]
    whole = pd.read_sql_table("loan_pd_scored", engine)
    assert (len(whole), whole.dq_flag.dtype, whole.dq_unseen[0]) == (6000, bool, [])


def test_views_reflect(engine):
    assert {"loan_pd_scored", "loan_pd_scorecard"} <= set(sqlalchemy.inspect(engine).get_view_names())
    everything = sqlalchemy.MetaData()
    everything.reflect(engine, views=True)
    view = everything.tables["loan_pd_scored"]
    assert (view.c.dq_score.type.python_type, view.c.dq_flag.type.python_type) == (float, bool)
    with engine.connect() as connection:
        flagged = connection.scalars(sqlalchemy.select(view.c.dq_flag).where(view.c.dq_score > 0.6)).all()
    assert set(flagged) == {True}


def test_connections_score_after_others_are_rolled_back_invalidated_or_closed(engine):
    with engine.connect() as first, engine.connect() as second:
        expected = first.scalars(text(SCORES)).all()
        first.invalidate()
        gc.collect()
        second.rollback()
        assert second.scalars(text(SCORES)).all() == expected
        native = second.info["duckdb"]
    native.close()
    for _ in range(2):
        with engine.connect() as one, engine.connect() as other:
            assert uses_udf(one) and uses_udf(other)
            assert one.scalars(text(SCORES)).all() == expected
        engine.dispose()


def test_a_pooled_connection_follows_a_retraining(engine):
    with engine.connect() as trainer, engine.connect():
        dq.train(trainer.info["duckdb"], "odd_loan", dq.Isolation(), "loans", features=["age", "income"])
    with engine.connect() as one, engine.connect() as other:
        for connection in (one, other):
            assert uses_udf(connection)
            assert connection.scalar(text("SELECT min(dq_version) FROM odd_loan_scored")) == 2


def test_threads_may_race_to_a_new_file_that_old_clients_open(db):
    engine = dq.create_engine(f"duckdb:///{db}")
    query = "WITH t AS (SELECT range AS x FROM range(4)) SELECT gini FROM dq_gini(t, x > 1, x)"
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda _: pd.read_sql(query, engine).gini[0], range(8))) == [1] * 8
    engine.dispose()
    assert duckdb14(db, query) == [[[1]]]


def test_settings_reach_duckdb(bank):
    engine = dq.create_engine(f"duckdb:///{bank}?threads=1", engine="sql", connect_args={"read_only": True})
    with engine.connect() as connection:
        assert connection.scalar(text("SELECT current_setting('threads')")) == 1
        assert not uses_udf(connection)
        with pytest.raises(sqlalchemy.exc.DBAPIError, match="read-only"):
            connection.execute(text("DELETE FROM loans"))
    engine.dispose()


@pytest.mark.parametrize("url", ["duckdb://", "duckdb:///:memory:"])
def test_memory_keeps_its_tables(url):
    engine = dq.create_engine(url)
    pd.DataFrame({"x": [1, 2], "bad": [False, True]}).to_sql("t", engine)
    assert pd.read_sql("FROM dq_gini(t, bad, x)", engine).gini[0] == 1


@pytest.mark.parametrize("url", ["bank.duckdb", "sqlite://"])
def test_another_url_is_refused(url):
    with pytest.raises(dq.DqError, match="takes a DuckDB URL"):
        dq.create_engine(url)


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "AUTOCOMMIT"])
def test_a_half_read_result_blocks_nothing(db, isolation):
    engine = dq.create_engine(f"duckdb:///{db}", isolation_level=isolation)
    many = text("FROM range(1000000)")
    with engine.connect() as connection:
        connection.execute(text("CREATE TABLE t AS SELECT 1 AS x"))
        for end in (connection.commit, connection.rollback, connection.commit):
            assert connection.scalar(many) == 0
            end()
        connection.execute(text("INSERT INTO t VALUES (2) RETURNING x")).first()
        connection.commit()
        connection.scalar(many)
    assert pd.read_sql("FROM t", engine).x.tolist() == [1, 2]
    engine.dispose()
