"""A row's weight counts in the threshold and the drift profile as so many copies of it would."""

import numpy as np
import pytest

import dq_plugin as dq
from dq_plugin.training import thresholds


@pytest.mark.parametrize("seed", range(5))
def test_thresholds_are_those_of_repeated_rows(con, seed):
    rng = np.random.default_rng(seed)
    scores, weights = rng.random(50), rng.integers(1, 20, 50)
    bad = rng.random(50) < scores
    repeated = scores.repeat(weights)
    assert thresholds.for_rate(scores, 0.2, weights / 64) == thresholds.for_rate(repeated, 0.2)
    expected = thresholds.for_best_f1(con, repeated, bad.repeat(weights))
    assert thresholds.for_best_f1(con, scores, bad, weights / 64) == expected


def test_a_sample_of_the_goods_stands_for_the_whole_book(con, tmp_path):
    con.execute(
        """CREATE TABLE book AS SELECT i, hash(i, 1) % 100 < 10 AS bad, hash(i, 2) % 100 + 70 * bad::INT AS x,
            if(hash(i, 3) % 10 < 1 + 7 * bad::INT, 'late', 'prompt') AS s FROM range(10000) r(i);
        CREATE TABLE t AS SELECT *, if(bad, 1, 10) AS w FROM book WHERE bad OR i % 10 = 0;
        INSERT INTO t SELECT i, true, 5, 'ignored', 0 FROM range(999) r(i);
        CREATE TABLE repeated AS FROM t, range(10) r(copy) WHERE copy < w"""
    )
    dq.train(con, "m", dq.Scorecard(), "t", target="bad", weight="w", features=["x", "s"])
    ((kish,),) = con.sql("SELECT round(sum(w) ** 2 / sum(w * w)) FROM t").fetchall()
    assert con.sql("SELECT sum(n) FROM m_profile GROUP BY feature").fetchall() == [(kish,)] * 3
    assert con.sql("SELECT max(psi) < 0.001 FROM m_drift('repeated')").fetchall() == [(True,)]
    assert not con.sql("FROM m_drift('book') WHERE dq_flag").fetchall()
    scored = "WITH s AS (FROM m_apply('repeated'))"
    best = con.sql(f"{scored} SELECT max(f1) FROM dq_roc('s', bad, dq_score)").fetchall()[0]
    f1 = "2 * count_if(bad AND dq_flag) / (count_if(bad) + count_if(dq_flag))"
    assert con.sql(f"{scored} SELECT {f1} FROM s").fetchall()[0] == pytest.approx(best)
    dq.report(con, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    # Without held-out rows, a page speaks of PSI only if it has found drift.
    assert "Gini" in page and "Largest PSI" not in page
