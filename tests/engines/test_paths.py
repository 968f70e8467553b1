"""A query starts in onnxruntime and goes on in the kernels. No score may tell which of them it came from."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import dq_plugin as dq
from dq_plugin.fixtures import generate
from dq_plugin.graph import Graph
from dq_plugin.graph.signature import Input
from dq_plugin.runtime import job, operators
from dq_plugin.runtime.direct import Direct
from dq_plugin.runtime.runner import Runner
from tests.engines.graphs import Written, random_tree
from tests.registered import boosters
from tests.support import as_in_a_large_query

pytestmark = pytest.mark.xdist_group("paths")

ROWS = 300


def trees(*sizes):
    """Sums of leaves, which round differently in any other order."""
    rng = np.random.default_rng(0)
    made = [random_tree(rng, size, rng.uniform(0, 500, 50), 2, 1 + size % 2) for size in sizes]
    return Written(lambda g: g.trees(g.concat([g.inputs["billed"], g.inputs["paid"]]), made, 2))


def network(g):
    rng = np.random.default_rng(0)
    x = g.fill(g.concat([g.inputs["billed"], g.inputs["paid"]]), 0) / 300
    for width in (5, 128, 40, 150, 3):
        x = g.tanh(x @ rng.normal(size=(x.width, width)))
    return g.softmax(x)


def after_another_operator(g):
    """Only onnxruntime runs the first node, so the forest gets its input from there."""
    rng = np.random.default_rng(0)
    x = g.node("Ceil", [g.concat([g.inputs["billed"], g.inputs["paid"]])], 2)
    made = [random_tree(rng, 30, rng.uniform(0, 500, 50), 2) for _ in range(12)]
    return g.trees(x, made) + g.cast(g.is_missing(g.inputs["region"]))


METHODS = {
    "late_trees": Written(after_another_operator),
    "small_trees": trees(*[30] * 12),
    "mixed_trees": trees(30, 400, 31, 30, 600, 20, 40),
    "network": Written(network),
    "isolation": dq.Isolation(trees=20),
    "mismatch": dq.Mismatch(trees=10),
    "cade": dq.Cade(),
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    with dq.connect(path := tmp_path_factory.mktemp("paths") / "models.duckdb") as con:
        services = generate.services(ROWS)[["billed", "paid", "service_code", "region"]][:ROWS]
        con.from_df(services.mask(np.random.default_rng(0).random(services.shape) < 0.05)).create("services")
        for name, method in METHODS.items():
            dq.train(con, name, method, "services")
        x, signal, _ = boosters.stored(con)
        dq.register(con, "booster", boosters.light(n_estimators=30).fit(x, signal > 2), "t")
        con.execute("CREATE TABLE big AS SELECT t.* REPLACE (i * 400 + id AS id) FROM t, range(500) r(i)")
    return path


@pytest.fixture
def direct_calls(monkeypatch):
    seen, run = [], Direct.__call__
    monkeypatch.setattr(Direct, "__call__", lambda *given: seen.append(1) or run(*given))
    return seen


@pytest.mark.parametrize("name", [*METHODS, "booster"])
def test_small_and_large_queries_agree_in_every_bit(models, direct_calls, name):
    table = "t" if name == "booster" else "services"
    reasons = f", {name}_reasons(s)" if name == "mismatch" else ""
    query = f"SELECT {name}(s){reasons}, * FROM {name}_apply('{table}') s"
    with dq.connect(models, read_only=True) as con:
        first, small = con.execute(f"{query} LIMIT 3").fetchall(), con.execute(query).fetchall()
        assert direct_calls
        direct_calls.clear()
        with as_in_a_large_query():
            large = con.execute(query).fetchall()
    assert not direct_calls
    assert small == large
    assert first == large[:3]


@pytest.mark.parametrize("is_own", [operators.sigmoids_agree, lambda: False])
def test_the_sigmoid_is_onnxruntimes_on_values_that_were_not_probed(monkeypatch, is_own):
    monkeypatch.setattr(operators, "sigmoids_agree", is_own)
    g, rng = Graph([Input("x", "DOUBLE", "number", categorical=False)]), np.random.default_rng(0)
    model = g.model({"y": g.sigmoid(g.inputs["x"])})
    rows = pa.table({"x": rng.normal(size=200_000) * rng.lognormal(0, 3, 200_000)})
    ours, theirs = (Runner(model, ["y"], kernels=x).on_table(rows)["y"] for x in (True, False))
    np.testing.assert_array_equal(ours, theirs)


def test_equal_rows_tie_when_the_kernels_take_over_within_a_query(models, direct_calls, monkeypatch):
    monkeypatch.setattr(job, "DIRECT_SECONDS", 1e-9)
    with dq.connect(models, read_only=True, config={"threads": 1}) as con:
        scores = "SELECT id % 400, count(DISTINCT dq_score) AS n FROM booster_apply('big') GROUP BY 1"
        assert con.execute(f"SELECT max(n) FROM ({scores})").fetchall() == [(1,)]
    assert len(direct_calls) == 1


def test_single_rows_never_bring_in_the_kernels(models, direct_calls, monkeypatch):
    monkeypatch.setattr(job, "DIRECT_SECONDS", 1e-9)
    with dq.connect(models, read_only=True) as con:
        for i in range(3):
            con.execute(f"FROM booster_scored WHERE id = {i}").fetchall()
    assert len(direct_calls) == 3


def test_small_queries_load_no_numba_pandas_or_onnx(models):
    queries = [
        "FROM booster_apply('big') WHERE id = 7",
        "FROM booster_apply('big') LIMIT 1",
        "SELECT booster(big) FROM big LIMIT 1",
        "SELECT avg(dq_score) FROM isolation_scored",
        "SELECT dq_score, mismatch_reasons(s) FROM mismatch_scored s LIMIT 1",
    ]
    script = " UNION ALL ".join(f"SELECT x::VARCHAR FROM ({query}) x" for query in queries)
    command = [sys.executable, "-X", "importtime", "-m", "dq_plugin", "sql", models, script]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"onnxruntime", "numba", "pandas", "onnx", "sklearn", "scipy"} == {"onnxruntime"}
