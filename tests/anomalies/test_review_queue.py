import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_plugin as dq
from dq_plugin.db.quoting import literal
from tests.support import agreed_rows

_ROWS = st.lists(
    st.tuples(st.sampled_from([0.1, 0.5, 2.0, -1.0, None, np.nan]), st.sampled_from(["a", "b", None]))
)


@pytest.fixture(scope="module")
def shared():
    with dq.connect() as con:
        con.execute(
            "CREATE TABLE t AS SELECT i AS id, i % 4 AS n, i / 1000 AS dq_score FROM range(1000) r(i)"
        )
        yield con


@given(_ROWS, st.integers(0, 8), st.none() | st.integers(0, 3), st.integers(0, 4))
def test_the_queue_is_the_capped_top_and_then_other_rows(shared, cells, n, cap, more):
    rows = pd.DataFrame(cells, columns=["score", "per"]).astype({"score": float, "per": "str"})
    shared.register("given", rows.reset_index(names="id"))
    call = f"dq_review_queue(given, score, {n}, per := per, cap := {literal(cap)}, random_rows := {more})"
    queue = shared.sql(f"FROM {call}").df()
    ranked = rows.dropna(subset="score").sort_values("score", ascending=False)
    top = (ranked if cap is None else ranked.groupby("per", dropna=False).head(cap)).head(n)
    assert queue["dq_pick"].tolist() == ["top"] * len(top) + ["random"] * min(more, len(rows) - len(top))
    assert queue["score"].head(len(top)).tolist() == top["score"].tolist()
    assert queue["dq_rank"].tolist() == list(range(1, len(queue) + 1))
    assert queue["id"].is_unique


def test_the_random_slice_is_even_and_follows_from_the_seed(shared):
    def ids(table, seed):
        call = f"dq_review_queue({table}, dq_score, 0, random_rows := 300, seed := {seed})"
        return {
            each
            for (each,) in shared.sql(f"WITH u AS (FROM t ORDER BY id DESC) SELECT id FROM {call}").fetchall()
        }

    assert ids("t", 1) == ids("u", 1)
    assert len(ids("t", 1) & ids("t", 2)) == pytest.approx(90, abs=25)
    assert np.mean(list(ids("t", 1))) == pytest.approx(500, abs=50)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dq_score, NULL", "n must be a whole number"),
        ("dq_score, 5, random_rows := 0.1", "random_rows must be a whole number"),
        ("dq_score, 5, per := n, cap := -1", "cap must be a whole number"),
        ("'dq_score', 5", "is a text constant"),
        ("dq_score, 5, per := 'n', cap := 1", "is a text constant"),
    ],
)
def test_wrong_arguments_are_named(shared, arguments, message):
    with pytest.raises(duckdb.Error, match=message):
        shared.sql(f"FROM dq_review_queue(t, {arguments})").fetchall()


def test_every_client_gets_the_same_queue(db):
    with dq.connect(db) as con:
        con.execute("CREATE TABLE t AS SELECT i, 'g' || i % 3 AS g, i // 10 AS dq_score FROM range(100) r(i)")
    rows = agreed_rows(db, "FROM dq_review_queue(t, dq_score, 20, per := g, cap := 2, random_rows := 3)")
    assert [row[1] for row in rows] == ["top"] * 6 + ["random"] * 3
