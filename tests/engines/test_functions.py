"""A light model's function is one expression, with its first layers pasted into each other."""

import duckdb
import numpy as np
import pytest

import dq_plugin as dq
from dq_plugin.db.fetching import value
from dq_plugin.db.quoting import literals
from tests.engines.graphs import Written


def stored(con, write):
    """The text of the private macro, once the function is known to agree with the view."""
    dq.train(con, "m", Written(write), "t")
    assert value(con, "SELECT bool_and(m(s) = dq_score) FROM m_scored s")
    return value(
        con, "SELECT macro_definition FROM duckdb_functions() WHERE function_name GLOB '_dq_*_score'"
    )


def test_a_sum_over_bins_needs_no_lambda(con):
    con.execute("CREATE TABLE t AS SELECT nullif(i, 3) AS x, i / 7 AS y FROM range(9) r(i)")
    assert "lambda" not in stored(con, lambda g: g.total([g.bin(x, [1, 2, 5]) for x in g.inputs.values()]))


@pytest.mark.parametrize(
    ("step", "count"), [(lambda x: x * x / 9, 40), (lambda x: x + 1, 1100)], ids=["shared", "deep"]
)
def test_a_long_chain_of_steps_grows_neither_too_long_nor_too_deep(con, step, count):
    def score(g):
        x = g.total(list(g.inputs.values())) / 30
        for _ in range(count):
            x = step(x)
        return x

    con.execute(f"CREATE TABLE t AS SELECT {', '.join(f'i AS x{j}' for j in range(30))} FROM range(9) r(i)")
    text = stored(con, score)
    assert "lambda" in text
    assert len(text) < 100_000


def test_text_that_looks_like_a_step_stays_text(con):
    keys = ["_dq_s._dq_v0", "it's _dq_s._dq_v1", "'"]
    con.execute(f"CREATE TABLE t AS SELECT unnest({literals([*keys, 'other'])}) AS x")
    stored(con, lambda g: g.lookup(g.inputs["x"], keys))
    assert con.execute("SELECT m(t) FROM t").fetchall() == [(0,), (1,), (2,), (3,)]


def test_a_changed_type_is_refused_even_in_a_branch_that_no_row_takes(con):
    con.execute("CREATE TABLE t AS SELECT i AS x, i AS y FROM range(9) r(i)")
    stored(con, lambda g: g.where(g.inputs["x"] > 99, g.inputs["y"], np.ones(1)))
    assert value(con, "SELECT m({'x': 1, 'y': NULL::VARCHAR})") == 1
    with pytest.raises(duckdb.Error, match='Column "y" held numbers'):
        con.execute("SELECT m({'x': 1, 'y': '7'})")
