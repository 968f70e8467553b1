"""The UDF is a function of DuckDB's C API, or else an Arrow UDF. Nothing may tell the two apart."""

import subprocess
import sys

import duckdb
import numpy as np
import pytest

import dq_plugin as dq
from dq_plugin.runtime import native, udf
from tests.engines.graphs import Written, random_tree
from tests.support import as_in_a_large_query, assert_close

pytestmark = pytest.mark.xdist_group("adapters")

KEYS = ["", "short", "twelve bytes", "thirteen byte", "a longer text that ends in Ж", "\uffff"]
TEXTS = [*KEYS[:-1], "thirteen bytE", "a longer text that ends in Я", None]


def score(g):
    rng = np.random.default_rng(0)
    x = g.concat([g.inputs["x"], g.lookup(g.inputs["s"], KEYS), g.inputs["y"]])
    return g.trees(x, [random_tree(rng, 40, rng.uniform(0, 7, 50), 3) for _ in range(6)])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    with dq.connect(path := tmp_path_factory.mktemp("adapters") / "m.duckdb") as con:
        con.execute(
            "CREATE TABLE t AS SELECT i AS id, nullif(i % 7, 3) AS x, ?[i % 8 + 1] AS s, i / 999 AS y "
            "FROM range(4200) r(i)",
            [TEXTS],
        )
        dq.train(con, "m", Written(score), "t", features=["x", "s", "y"])
    return path


ROWS = {
    "stored": "FROM t",
    "dictionary": "SELECT a.x, b.s, a.y FROM t AS a JOIN t AS b ON b.id = a.id % 11 WHERE a.id % 3 > 0",
    "constant": "SELECT NULL::INT AS x, 'thirteen byte' AS s, y FROM t",
    "missing": "SELECT 2 AS x, NULL::VARCHAR AS s, y FROM t LIMIT 9",
}


def scores(con):
    query = "WITH given AS ({}) SELECT dq_score FROM m_apply('given') ORDER BY x, s, y"
    return [con.execute(query.format(rows)).fetchall() for rows in ROWS.values()]


@pytest.fixture(scope="module")
def expected(path):
    with dq.connect(path, read_only=True, engine="sql") as con:
        return scores(con)


def test_both_give_the_same_scores_in_small_and_large_queries(path, expected, monkeypatch):
    found = []
    for name in (udf._IN_EXTENSION, "_dq_run_arrow"):
        with dq.connect(path, read_only=True) as con:
            assert udf.register(con, in_transaction=False) == name
            with monkeypatch.context() as patch:
                patch.setattr(udf, "jobs", type(udf.jobs)())
                found.append(scores(dq.enable(con)))
                with as_in_a_large_query():
                    found.append(scores(con))
        monkeypatch.setattr(udf, "_IN_EXTENSION", "absent")
    assert_close(found[0], expected)
    assert found[1:] == found[:-1]


def test_an_error_keeps_its_message(con, adapter):
    with pytest.raises(duckdb.InvalidInputException, match="ModelError: This model is not loaded"):
        con.execute(f"SELECT {udf.register(con, in_transaction=False)}(0, row('a'), 1e0)").fetchall()


@pytest.mark.parametrize(
    "arguments", ["row(), 1, 2", "row('a'), 1", "row('a'), 1, 2, 3", "row(7), 1, 2", "5"]
)
def test_a_call_with_other_inputs_than_the_models_is_refused(path, arguments):
    with as_in_a_large_query(), dq.connect(path, read_only=True) as con:
        (digest,) = con.execute("SELECT digest FROM dq_models").fetchone()
        with pytest.raises(duckdb.InvalidInputException, match=r"inputs|VARCHAR"):
            con.execute(
                f"SELECT {udf._IN_EXTENSION}({hash((digest, 'apply', 'auto'))}, {arguments})"
            ).fetchall()


def test_an_interruption_before_the_callbacks_first_line_fails_the_query(path, expected):
    def interrupt(frame, event, argument):
        if frame.f_code is native.Extension._run.__code__:
            raise KeyboardInterrupt

    with dq.connect(path, read_only=True, config={"threads": 1}) as con:
        sys.setprofile(interrupt)
        try:
            with pytest.raises(duckdb.InvalidInputException, match="KeyboardInterrupt"):
                con.execute("SELECT sum(dq_score) FROM m_scored").fetchall()
        finally:
            sys.setprofile(None)
        assert_close(scores(con), expected)


def test_a_build_without_the_c_api_gets_no_extension(monkeypatch):
    monkeypatch.setitem(native._SIGNATURES, "no_such_function", (None,))
    assert udf._extension.__wrapped__() is None


def test_another_database_stays_as_it_was(con, tmp_path):
    locked = {"enable_external_access": False, "lock_configuration": True}
    with duckdb.connect(tmp_path / "own.duckdb", config=locked) as own:
        own.execute("CREATE TABLE t AS SELECT 1 AS x")
        assert own.execute(
            "SELECT count(*) FROM duckdb_functions() WHERE database_name = 'own'"
        ).fetchall() == [(0,)]
    # DuckDB would refuse other settings if the first were still open.
    with duckdb.connect(tmp_path / "own.duckdb", read_only=True) as own:
        assert own.execute("FROM t").fetchall() == [(1,)]


_EARLY_CONNECTION = """
import importlib, sys, duckdb, dq_plugin as dq
from dq_plugin.runtime import udf
early = duckdb.connect(sys.argv[1], read_only=True)
for con in (dq.connect(), dq.enable(early)):
    print(udf.register(con, in_transaction=False) == udf._IN_EXTENSION)
found = early.execute("SELECT dq_score FROM m_scored ORDER BY x, s, y").fetchone()[0]
importlib.reload(udf)
print(udf.register(dq.connect(), in_transaction=False) == udf._IN_EXTENSION, found)
"""


def test_an_earlier_database_gets_the_arrow_udf_and_a_reload_does_no_harm(path, expected):
    *in_extension, found = subprocess.check_output(
        [sys.executable, "-c", _EARLY_CONNECTION, path], text=True
    ).split()
    assert in_extension == ["True", "False", "True"]
    assert float(found) == pytest.approx(expected[0][0][0])
