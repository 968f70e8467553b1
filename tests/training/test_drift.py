import math

import pytest

import dq_plugin as dq
from tests.engines.graphs import Written
from tests.support import agreed_rows, assert_close, real_data


def psi(before, after):
    return sum((a - b) * math.log(a / b) for a, b in zip(before, after, strict=True))


def test_drift_gives_psi_and_the_missing_and_unseen_shares(db):
    with dq.connect(db) as con:
        con.execute(
            """CREATE TABLE t AS SELECT [1, 2, 2, NULL][i % 4 + 1] AS x,
            ['a', 'b'][i % 2 + 1] AS s FROM range(100) r(i)"""
        )
        con.execute("""CREATE TABLE new AS SELECT [-5, 1, 9, NULL, NULL][i % 5 + 1] AS x,
            ['a', 'a', 'a', 'b', 'c'][i % 5 + 1] AS s FROM range(100) r(i)""")
        dq.train(con, "m", Written(lambda g: g.fill(g.inputs["x"], 2) + 0 * g.category("s", ["a", "b"])), "t")
    assert_close(
        agreed_rows(db, "FROM m_drift(new)"),
        [
            ("x", 100, psi([0.25, 0.5, 0.25], [0.4, 0.2, 0.4]), 0.4, 0.25, 0.4),
            # A bin that training lacked gets half a row on both sides, as in dq_psi.
            ("s", 100, psi([0.5, 0.5, 0.005], [0.6, 0.2, 0.205]), 0.0, 0.0, 0.2),
            ("dq_score", 100, psi([0.25, 0.75], [0.4, 0.6]), 0.0, 0.0, 0.0),
        ],
    )
    assert agreed_rows(db, "SELECT max(psi), max(unseen_share) FROM m_drift(t)") == [(0, 0)]
    assert agreed_rows(db, "WITH e AS (FROM t LIMIT 0) SELECT max(n), max(psi) FROM m_drift(e)") == [
        (0, None)
    ]


def test_drift_catches_a_feed_that_fills_hmeqs_missing_debt_ratio_with_0(con):
    dq.load(con, "loans", real_data("loans/hmeq.csv"))
    dq.train(con, "m", dq.Scorecard(), "loans", target="BAD")
    con.execute("CREATE VIEW feed AS SELECT * REPLACE (coalesce(DEBTINC, 0) AS DEBTINC) FROM loans")
    drifted = con.execute(
        "SELECT feature, null_share, unseen_share FROM m_drift(feed) WHERE psi > 0.25"
    ).fetchall()
    assert drifted[0] == ("DEBTINC", 0, pytest.approx(1267 / 5960))
    assert {feature for feature, *_ in drifted} <= {"DEBTINC", "dq_score"}
