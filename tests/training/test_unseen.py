import pytest

import dq_plugin as dq
from tests.support import agreed_rows

ROWS = """
    SELECT i % 10 / 4 AS amount, 'k' || i % 3 AS kind, nullif(i % 7, 0) / 4 AS gappy,
        hash(i) % 14 < i % 10 AS bad
    FROM range(400) AS r(i)
"""
BLANK = "WITH blank AS (SELECT NULL::DOUBLE AS amount, NULL::VARCHAR AS kind, NULL::DOUBLE AS gappy)"
UNSEEN = f"{BLANK} SELECT dq_unseen FROM m_apply('blank')"


@pytest.mark.parametrize("method", [dq.Scorecard(keep=["kind", "gappy"]), dq.Bayes(), dq.Isolation(trees=5)])
def test_a_null_is_unseen_in_the_columns_that_had_none(db, method):
    with dq.connect(db) as con:
        con.execute(f"CREATE TABLE t AS {ROWS}")
        dq.train(con, "m", method, "t", target="bad")
    assert agreed_rows(db, UNSEEN) == [(["amount", "kind"],)]


def test_a_null_in_a_row_without_weight_was_not_seen(con):
    con.execute(f"CREATE TABLE t AS {ROWS}")
    method = dq.Scorecard(keep=["gappy"])
    dq.train(con, "m", method, "t", target="bad", features=["gappy"], weight="(gappy IS NOT NULL)::INT")
    assert con.execute(UNSEEN).fetchall() == [(["gappy"],)]


def test_bayes_remembers_the_nulls_of_earlier_cases(con):
    con.execute(f"CREATE TABLE t AS {ROWS}")
    con.execute("CREATE TABLE more AS SELECT * REPLACE (NULL::VARCHAR AS kind) FROM t WHERE gappy > 0")
    dq.train(con, "m", dq.Bayes(), "t", target="bad")
    dq.learn(con, "m", "more")
    assert con.execute(UNSEEN).fetchall() == [(["amount"],)]
