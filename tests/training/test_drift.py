import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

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
        agreed_rows(db, "SELECT * EXCLUDE (p_value, dq_flag) FROM m_drift('new')"),
        [
            # A bin that one table lacks gets half a row on both sides. So few numbers have a bin each.
            (
                "x",
                100,
                psi([0.005, 0.25, 0.505, 0.005, 0.25], [0.205, 0.2, 0.005, 0.205, 0.4]),
                0.4,
                0.25,
                0.4,
            ),
            ("s", 100, psi([0.5, 0.5, 0.005], [0.6, 0.2, 0.205]), 0.0, 0.0, 0.2),
            ("dq_score", 100, psi([0.005, 0.25, 0.75, 0.005], [0.205, 0.2, 0.4, 0.205]), 0.0, 0.0, 0.0),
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
        "SELECT feature, null_share, unseen_share FROM m_drift('feed') WHERE dq_flag"
    ).fetchall()
    assert drifted[0] == ("DEBTINC", 0, pytest.approx(1267 / 5960))
    assert {feature for feature, *_ in drifted} <= {"DEBTINC", "dq_score"}


def rows(rng, n, shift=0.0):
    """Synthetic columns of each shape that has its own bins."""
    return pd.DataFrame({
        "amount": np.where(rng.random(n) < 0.01, np.nan, rng.normal(shift, 1, n)),
        "count": rng.poisson(0.7 + 2 * shift, n),
        "grade": rng.choice(list("ABCDE"), n, p=[0.6, 0.3, 0.08, 0.019, 0.001]),
        "code": rng.zipf(1.3, n).astype(str),
    })  # fmt: skip


@pytest.fixture(scope="module")
def trained():
    with dq.connect() as con:
        con.from_df(frame := rows(np.random.default_rng(0), 40_000)).create("t")
        score = Written(lambda g: g.fill(g.inputs["amount"], 0) + g.inputs["count"])
        dq.train(con, "m", score, "t", features=list(frame), categorical=["code"])
        yield con


def drift(con, batch, columns):
    con.register("batch", batch)
    return con.execute(f"SELECT {columns} FROM m_drift('batch')").fetchall()


@settings(max_examples=8)
@given(seed=st.integers(1, 99), n=st.integers(1, 3000), shift=st.sampled_from([0, 0.3, 4]))
def test_drift_and_dq_psi_agree(trained, seed, n, shift):
    for feature, found in drift(trained, rows(np.random.default_rng(seed), n, shift), "feature, psi"):
        macro = f"WITH b AS (FROM m_apply('batch')) SELECT sum(psi) FROM dq_psi('m_scored', 'b', {feature})"
        assert found == pytest.approx(trained.execute(macro).fetchall()[0][0], abs=1e-9), feature


@pytest.mark.parametrize("n", [5, 50, 500])
def test_clean_batches_are_seldom_flagged_however_small(trained, n):
    rng = np.random.default_rng(n)
    found = np.array([drift(trained, rows(rng, n), "p_value, dq_flag") for _ in range(25)], dtype=float)
    assert found[:, :, 1].sum() == 0
    assert (found[:, :, 0] < 0.05).mean() < 0.1


def test_a_flag_needs_a_shift_that_is_both_large_and_beyond_chance(trained):
    rng = np.random.default_rng(1)
    flagged = "list(feature) FILTER (dq_flag), min(p_value) < 1e-6"
    assert drift(trained, rows(rng, 50, 1.5), flagged) == [(["amount", "count", "dq_score"], True)]
    assert drift(trained, rows(rng, 20_000, 0.05), flagged) == [(None, True)]
    assert drift(trained, rows(rng, 50).assign(code=lambda x: "0" + x.code), flagged) == [(["code"], True)]


def test_the_p_value_is_the_g_tests(trained):
    found = drift(trained, rows(np.random.default_rng(2), 30_000), "p_value")[0][0]
    counts = trained.execute("SELECT reference_n, current_n FROM dq_psi('t', 'batch', amount)").fetchall()
    assert found == pytest.approx(chi2_contingency(counts, lambda_="log-likelihood").pvalue, rel=0.01)
